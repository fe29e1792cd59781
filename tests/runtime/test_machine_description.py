"""The description of the machine, which is part of checkpoint fingerprints and of feature cache keys."""

from pixelproof.runtime.environment import describe_machine, describe_processor


def test_describe_processor_distinguishes_models_with_same_name(tmp_path):
    def describe_cpuinfo(model=1, flags="sse avx2", megahertz=2000):
        path = tmp_path / "cpuinfo"
        path.write_text(f"model\t: {model}\nmodel name\t: AMD EPYC\ncpu MHz\t: {megahertz}\nflags\t: {flags}\n\n")
        return describe_processor(path)

    description = describe_cpuinfo()
    assert description.startswith("AMD EPYC")
    assert describe_cpuinfo(model=2) != description
    assert describe_cpuinfo(flags="sse avx2 avx512f") != description
    assert describe_cpuinfo(megahertz=3000) == description


def test_describe_machine_includes_kernel_variables_and_missing_libraries(monkeypatch):
    monkeypatch.setenv("MKL_CBWR", "COMPATIBLE")
    description = describe_machine(["not-installed"])
    assert description["MKL_CBWR"] == "COMPATIBLE"
    assert description["not-installed"] == "none"
