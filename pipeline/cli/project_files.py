"""What a project holds beside `pipeline`."""

# The wheel keeps these in `template`; pyproject.toml lists them too. In a checkout they lie above.
PROJECT_FILES = (
    *("stages", "data/teachers", "docs", "dvc.yaml", "params.yaml", "run", "requirements.lock"),
    *(".gitignore", ".dvcignore", ".dvc/config", ".dvc/.gitignore", "LICENSE"),
    *("requirements-metaworld.lock", "pyproject.toml"),
)
