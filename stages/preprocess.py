"""Store one data set as normalized tensors.  Usage: python stages/preprocess.py DATASET"""

from pixelproof.conversion import reporting
from pixelproof.conversion.convert import convert_collection
from pixelproof.core import paths
from pixelproof.core.data_path import resolve_data_path
from pixelproof.core.files import write_text
from pixelproof.core.stage import Stage, run_stage
from pixelproof.errors import translate_memory_errors
from pixelproof.sources.detect import read_source
from pixelproof.sources.settings import Source


def preprocess_dataset(stage: Stage, dataset_name: str) -> None:
    """Write the data set's tensors and digest, the lists of its images, and the table of its duplicates."""
    settings_key = f"datasets.{dataset_name}"
    source = stage.settings(settings_key, Source)
    data_path = stage.input(resolve_data_path(source.path))
    source = source.model_copy(update={"path": data_path.as_posix()})

    with stage.publishing(), translate_memory_errors(f"Decrease {settings_key}.size in params.yaml."):
        output_directory = stage.output(paths.tensors(dataset_name))
        result = convert_collection(read_source(source), source, settings_key, output_directory)
        reporting.write_test_image_list(stage.output(paths.test_images(dataset_name)), result)
        reporting.write_train_image_list(stage.output(paths.train_images(dataset_name)), result)
        write_text(stage.output(paths.digest(dataset_name)), f"{result.metadata.digest}\n")
        reporting.write_duplicates_table(stage.output(paths.duplicates(dataset_name)), result)

    for line in reporting.format_summary_lines(result, paths.duplicates(dataset_name)):
        print(f"{dataset_name}: {line}")


if __name__ == "__main__":
    run_stage(preprocess_dataset)
