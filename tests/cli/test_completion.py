def test_bash_completes_commands_options_and_choices_without_heavy_libraries(shell):
    def offered(words):
        done = shell(
            'eval "$(_NMTKIT_COMPLETE=source_bash nmtkit)"; export PYTHONPROFILEIMPORTTIME=1; '
            f"COMP_WORDS=(nmtkit {words}); COMP_CWORD={len(words.split())}; "
            '_nmtkit_completion nmtkit; printf "%s\\n" "${COMPREPLY[@]}"',
            text=True,
        )
        loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
        assert "typer" in loaded and not loaded & {"torch", "transformers", "pyarrow", "numpy"}
        return done.stdout.split()

    assert offered("conv") == ["convert"]
    assert offered("translate run --be") == ["--beam"]
    assert offered("convert run --format c") == ["ctranslate2"]
