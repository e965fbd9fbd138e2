"""The toy corpus's words, by topic and most frequent first.

A noun is `English French gender`, a verb `English French`, an adjective `English masculine feminine`.
Irregular plurals and third persons follow a slash. `<` marks an adjective that French puts before its noun.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Topic:
    people: str
    things: str
    places: str
    actions: str  # verbs with an object
    activities: str  # verbs without
    qualities: str  # of things


TOPICS = (
    Topic(
        people="cook cuisinier m, mother mère f, baker boulanger m, waitress serveuse f, guest invité m, aunt tante f",
        things="cake gâteau/gâteaux m, soup soupe f, apple pomme f, cheese fromage m, salad salade f, egg œuf m,"
        "tomato/tomatoes tomate f, onion oignon m, pie tarte f, carrot carotte f, chicken poulet m, pear poire f",
        places="kitchen cuisine f, restaurant restaurant m, bakery/bakeries boulangerie f, hotel hôtel m",
        actions="eat mange, prepare prépare, cut coupe, taste goûte, share partage, order commande",
        activities="dine dîne, chat bavarde, wait attend/attendent",
        qualities="hot chaud chaude, good <bon bonne, cold froid froide, sweet sucré sucrée,"
        "delicious délicieux délicieuse",
    ),
    Topic(
        people="student étudiant m, teacher professeur m, girl fille f, boy garçon m, writer écrivain m, poet poète m",
        things="book livre m, letter lettre f, story/stories histoire f, poem poème m, lesson leçon f, novel roman m,"
        "question question f, sentence phrase f, article article m, page page f, word mot m, answer réponse f",
        places="school école f, library/libraries bibliothèque f, office bureau/bureaux m, museum musée m",
        actions="read lit/lisent, write écrit/écrivent, explain explique, translate traduit/traduisent,"
        "correct corrige, forget oublie",
        activities="talk parle, think réfléchit/réfléchissent, dream rêve",
        qualities="difficult difficile difficile, long <long longue, short court courte, strange étrange étrange,"
        "funny amusant amusante",
    ),
    Topic(
        people="farmer fermier m, man/men homme m, gardener jardinier m, sister sœur f, shepherd berger m,"
        "uncle oncle m",
        things="dog chien m, cow vache f, horse cheval/chevaux m, cat chat m, goat chèvre f, bird oiseau/oiseaux m,"
        "rabbit lapin m, hen poule f, pig cochon m, duck canard m, donkey âne m, turtle tortue f",
        places="garden jardin m, forest forêt f, field champ m, barn grange f",
        actions="feed nourrit/nourrissent, watch regarde, follow suit/suivent, catch attrape, stroke caresse,"
        "call appelle",
        activities="sleep dort/dorment, walk marche, whistle siffle",
        qualities="black noir noire, white blanc blanche, wild sauvage sauvage, fat <gros grosse, brown brun brune",
    ),
    Topic(
        people="woman/women femme f, customer client m, merchant marchand m, tailor tailleur m, lady/ladies dame f,"
        "tourist touriste m",
        things="dress robe f, hat chapeau/chapeaux m, shirt chemise f, coat manteau/manteaux m, bag sac m,"
        "skirt jupe f,"
        "shoe chaussure f, jacket veste f, glove gant m, scarf/scarves écharpe f, belt ceinture f, ring bague f",
        places="shop magasin m, market marché m, town ville f, street rue f",
        actions="buy achète, sell vend/vendent, wear porte, choose choisit/choisissent, wash lave, fold plie",
        activities="pay paie, hesitate hésite, smile sourit/sourient",
        qualities="red rouge rouge, blue bleu bleue, pretty <joli jolie, green vert verte, expensive cher chère",
    ),
    Topic(
        people="worker ouvrier m, father père m, engineer ingénieur m, driver conducteur m, neighbour voisine f,"
        "brother frère m",
        things="car voiture f, truck camion m, machine machine f, bicycle vélo m, boat bateau/bateaux m, wheel roue f,"
        "engine moteur m, train train m, ladder échelle f, plane avion m, pump pompe f, tractor tracteur m",
        places="factory/factories usine f, garage garage m, station gare f, harbour port m",
        actions="repair répare, push pousse, build construit/construisent, clean nettoie, check vérifie, pull tire",
        activities="work travaille, shout crie, run court/courent",
        qualities="heavy lourd lourde, fast rapide rapide, broken cassé cassée, dirty sale sale,noisy bruyant bruyante",
    ),
    Topic(
        people="child/children enfant m, musician musicien m, singer chanteuse f, dancer danseuse f, actor acteur m,"
        "queen reine f",
        things="song chanson f, concert concert m, melody/melodies mélodie f, record disque m, guitar guitare f,"
        "piano piano m, drum tambour m, flute flûte f, violin violon m, bell cloche f, trumpet trompette f",
        places="theatre théâtre m, church église f, park parc m, room salle f",
        actions="hear entend/entendent, love adore, discover découvre, hate déteste, record enregistre, admire admire",
        activities="sing chante, dance danse, laugh rit/rient",
        qualities="famous célèbre célèbre, modern moderne moderne, bad <mauvais mauvaise, soft doux douce,"
        "popular populaire populaire",
    ),
)
TRAITS = (  # of people
    "young <jeune jeune, happy heureux heureuse, tall <grand grande, tired fatigué fatiguée, sad triste triste,"
    "rich riche riche, shy timide timide, polite poli polie"
)
SIZES = "small <petit petite, huge énorme énorme"  # of anything
NUMBERS = "two deux, three trois, four quatre, five cinq, ten dix"
PREPOSITIONS = "in dans, behind derrière, outside devant"
FREQUENCIES = "often souvent, always toujours, sometimes parfois, rarely rarement"
MANNERS = "slowly lentement, quickly vite, calmly calmement, together ensemble"  # the last needs a plural
TIMES = "now maintenant, then ensuite, finally enfin"
CONJUNCTIONS = "and et, but mais, because car"
