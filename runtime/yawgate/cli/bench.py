"""yawgate bench"""

from .shell import Json, ModelFile, print_json


def bench(model: ModelFile = None, as_json: Json = False) -> None:
    """Time each stage on this device, on a rendered 640x480 frame."""
    from ..service.benchmark import run_benchmark

    results = run_benchmark(model)
    if as_json:
        print_json(results)
        return
    print(f"{results.pop('machine')}, one thread, 640x480, decoding not counted")
    for name, value in results.pop("milliseconds").items():
        print(f"{name.replace('_', ' '):<20}{value:10.3f} ms")
    for name, value in results.items():
        print(f"{name.replace('_', ' '):<20}{value:10g}")
