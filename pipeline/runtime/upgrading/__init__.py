"""Bring a project that `understudy init` made up to this release."""
