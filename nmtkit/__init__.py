"""Train translation models with much, little or no parallel text, and explain what they learnt."""
