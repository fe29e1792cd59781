"""Find wrong labels, near-duplicates and outliers in one data set.  Usage: python stages/audit.py DATASET"""

from pixelproof.audit.records import count_findings, write_findings
from pixelproof.core import paths
from pixelproof.core.files import write_json
from pixelproof.core.stage import Stage, run_stage
from pixelproof.formats.dataset import Dataset
from pixelproof.sources.settings import Source


def audit_dataset(stage: Stage, name: str) -> None:
    """Write the findings, their counts and their thumbnails. The outputs are empty if the data set has no `audit`."""
    backbone = stage.settings(f"datasets.{name}", Source).audit
    dataset = Dataset(stage.input(paths.tensors(name)))
    if not backbone:
        with stage.publishing():
            write_findings(stage.output(paths.audit(name)), [], dataset)
            write_json(stage.output(paths.audit_summary(name)), {})
            write_json(stage.output(paths.audit_preview(name)), {})
        print(f"{name}: not audited; set `audit: true` to enable the audit")
        return

    # These imports are slow, and a data set without an audit does not need them.
    from pixelproof.audit.findings import find_issues
    from pixelproof.features.cache import build_backbone_portability_record, load_features
    from pixelproof.figures.audit_preview import build_audit_preview

    dataset = Dataset(dataset.directory, dataset.metadata.select_largest_copy().preparation)
    with stage.publishing():
        findings = find_issues(dataset, load_features(dataset, backbone))
        counts = count_findings(findings)
        write_findings(stage.output(paths.audit(name)), findings, dataset)
        write_json(stage.output(paths.audit_summary(name)), counts | build_backbone_portability_record())
        write_json(stage.output(paths.audit_preview(name)), build_audit_preview(findings, dataset))
    count_text = ", ".join(f"{count} {finding_type}" for finding_type, count in counts.items())
    print(f"{name}: {count_text}, in {paths.audit(name)}")


if __name__ == "__main__":
    run_stage(audit_dataset)
