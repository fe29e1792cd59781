"""The Markdown and HTML reports. This package reads saved results and never imports torch."""
