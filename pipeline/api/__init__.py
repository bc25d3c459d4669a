"""What `import understudy` offers."""
