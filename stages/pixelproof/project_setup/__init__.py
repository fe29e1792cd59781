"""Create a user's project, and upgrade one of an earlier release.

Terms:
    owner: The user who edits the project.
    template: The files that pixelproof writes into a project.
    base, edited, new: A file as pixelproof last wrote it, as the owner changed it, and as this release writes it.
    extension point: A project file for the owner's additions, such as training/custom_settings.py.
"""
