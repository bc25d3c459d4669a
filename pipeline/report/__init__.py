"""Pages and figures for people, from Jinja2 templates and Matplotlib."""
