"""The manual against the code and the recorded results."""

import re
from typing import get_args

import validate
from pixelproof.core.files import compute_file_digest
from pixelproof.core.lock_file import parse_lock
from pixelproof.networks import fast, pretrained, probe, torchvision
from pixelproof.params import Settings
from projects import REPOSITORY


def list_setting_keys(settings_type):
    """Return the dotted key of each setting, including those of nested settings types."""
    keys = []
    for name, field in settings_type.model_fields.items():
        candidates = (field.annotation, *get_args(field.annotation))
        nested_types = [
            candidate for candidate in candidates if isinstance(candidate, type) and issubclass(candidate, Settings)
        ]
        if nested_types:
            keys += [f"{name}.{key}" for key in list_setting_keys(nested_types[0])]
        else:
            keys.append(name)
    return keys


def test_parameter_reference_lists_exactly_the_settings():
    types_by_section = validate.ENTRY_TYPES | validate.SECTION_TYPES
    del types_by_section["presets"]
    for network in (fast, pretrained, probe, torchvision):
        types_by_section[network.__name__.rpartition(".")[2]] = network.Architecture
    parts = re.split(r"^#+ .*`(\w+)`.*$", (REPOSITORY / "docs/parameters.md").read_text(), flags=re.M)
    documented_keys = {
        section: set(re.findall(r"^\| `([\w.]+)`", text, re.M))
        for section, text in zip(parts[1::2], parts[2::2], strict=True)
    }
    assert documented_keys == {
        section: set(list_setting_keys(settings_type)) for section, settings_type in types_by_section.items()
    }


def test_links_have_existing_targets():
    for page in [REPOSITORY / "README.md", REPOSITORY / "CHANGELOG.md", *(REPOSITORY / "docs").glob("*.md")]:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target_path = page.parent / target if target else page
            assert target_path.exists(), f"{page.name}: {target}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target_path.read_text(), re.M)
                assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_readme_image_is_the_grid_that_the_lock_records():
    outputs = parse_lock((REPOSITORY / "dvc.lock").read_text())["stages"]["render@cifar10_fast"]["outs"]
    expected_hash = next(output["md5"] for output in outputs if output["path"].endswith(".png"))
    assert compute_file_digest(REPOSITORY / ".github/cifar10_fast.png", "md5") == expected_hash
