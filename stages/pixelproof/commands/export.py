"""`pixelproof export`: write a model as an ONNX file."""

from pathlib import Path

from pixelproof.commands.output_validation import check_output, write_output


def run_export(model: str, output: Path) -> None:
    """Export `model`, which is a run name or a model file, to `output`, and print the file's inputs and outputs."""
    check_output(output, ".onnx", [])
    # These modules import torch, which takes seconds, so the output path is checked first.
    from pixelproof.prediction import Classifier
    from pixelproof.prediction.export import check_onnx_packages, export_onnx

    check_onnx_packages()
    classifier = Classifier(model)
    with write_output(output) as temporary_path:
        max_difference = export_onnx(classifier, temporary_path)

    metadata = classifier.metadata
    shape = ", ".join(map(str, metadata.preparation.shape))
    print(f"wrote {output}; the probabilities of onnxruntime and PyTorch differ by at most {max_difference:.0e}")
    print(f"  input  images: float32 [batch, {shape}], from 0 to 1, resized with fit: {metadata.preparation.fit}")
    print(f"  output probabilities: float32 [batch, {len(metadata.classes)}], named by the metadata key classes")
    if metadata.is_probe:
        print("  output familiar: bool [batch], and the distance that determines it: float32 [batch]")
