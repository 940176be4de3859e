"""From a file to an array, against pyarrow, polars and release 0.1.0. The files are simulated."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
from pyarrow import csv, parquet

import wavemedoids as wm
from bench import datasets
from bench.harness.case import (
    Benchmark,
    DeferredCall,
    bind_modules,
    create_temporary_directory,
    import_peer,
    register_case,
)
from bench.harness.versions import create_baseline_peer, create_python_call

POINTS_PER_YEAR = 17_520
STEP = np.timedelta64(30, "m")
PIECE_BYTES = 4 << 20
LONG_TYPES = {"meter": pa.dictionary(pa.int32(), pa.string()), "time": pa.timestamp("s")}

# What a user would assemble: pyarrow, PyWavelets, a faiss matrix and FasterPAM.
CLUSTERING_SCRIPT = """
import sys, faiss, kmedoids, numpy as np, pyarrow as pa, pywt
from pyarrow import csv, parquet
path, output = sys.argv[1:]
types = {"meter": pa.dictionary(pa.int32(), pa.string()), "time": pa.timestamp("s")}
if path.endswith("csv"):
    table = csv.read_csv(path, convert_options=csv.ConvertOptions(column_types=types))
else:
    table = parquet.read_table(path, read_dictionary=["meter"])
meters, times = table.unify_dictionaries()["meter"].combine_chunks(), table["time"].to_numpy()
points = (times - times.min()) // np.timedelta64(30, "m")
curves = np.full((len(meters.dictionary), points.max() + 1), np.nan)
curves[meters.indices.to_numpy(), points] = table["kwh"].to_numpy()
details = pywt.wavedec(curves, "db3", mode="periodization")[1:]
features = np.stack([np.linalg.norm(each, axis=1) for each in details], axis=1).astype("float32")
distances = np.sqrt(np.maximum(faiss.pairwise_distances(features, features), 0))
np.savetxt(output, kmedoids.fasterpam(distances, 8, random_state=0).labels, "%d")
"""


def simulate_readings(n_curves, n_points):
    return datasets.simulate_loads(n_curves, n_points, "float64").round(3)


def create_ids(n_meters):
    return pa.array([f"MAC{row:06}" for row in range(n_meters)])


def write_table(table, path):
    if path.suffix == ".parquet":
        parquet.write_table(table, path)
    else:
        with path.open("wb") as file:
            file.write(f"{','.join(table.column_names)}\n".encode())
            csv.write_csv(table, file, csv.WriteOptions(include_header=False, quoting_style="none"))
    return path


def write_wide_export(n_rows, n_columns, suffix):
    columns = np.ascontiguousarray(simulate_readings(n_rows, n_columns).T)
    table = pa.table({"id": create_ids(n_rows)} | {f"t{i}": c for i, c in enumerate(columns)})
    return write_table(table, create_temporary_directory() / f"export.{suffix}")


def write_long_export(n_meters, order, suffix):
    values = simulate_readings(n_meters, POINTS_PER_YEAR)
    cells = np.arange(values.size).reshape(values.shape).ravel("F" if order == "time" else "C")
    if order == "shuffled":
        np.random.default_rng(0).shuffle(cells)
    rows, points = np.divmod(cells, POINTS_PER_YEAR)
    times = np.datetime64("2013-01-01", "s") + points * STEP
    columns = {"meter": create_ids(n_meters).take(rows), "time": times, "kwh": values[rows, points]}
    return write_table(pa.table(columns), create_temporary_directory() / f"export.{suffix}")


def scatter_readings(table):
    meters, times = table.unify_dictionaries()["meter"].combine_chunks(), table["time"].to_numpy()
    points = (times - times.min()) // STEP
    curves = np.full((len(meters.dictionary), points.max() + 1), np.nan)
    curves[meters.indices.to_numpy(), points] = table["kwh"].to_numpy()
    return curves


def parse_pieces(path):
    """Parse a long CSV file in pieces on threads, and keep nothing."""
    read_options = csv.ReadOptions(
        use_threads=False, block_size=2 * PIECE_BYTES, column_names=["meter", "time", "kwh"]
    )
    convert_options = csv.ConvertOptions(column_types=LONG_TYPES)

    def parse_piece(start):
        with path.open("rb") as file:
            file.seek(start)
            file.readline()
            data = file.read(start + PIECE_BYTES - file.tell()) + file.readline()
        return data and len(csv.read_csv(pa.py_buffer(data), read_options, None, convert_options))

    with ThreadPoolExecutor(os.process_cpu_count()) as pool:
        return list(pool.map(parse_piece, range(0, path.stat().st_size, PIECE_BYTES)))


def count_curves(path):
    return len(wm.read_curves(path))


@register_case(order="meter", target=1.2, quick=True)
@register_case(order="time", target=1.2)
@register_case(order="shuffled")
def benchmark_long_text(order):
    path = write_long_export(600, order, "csv")
    options = csv.ConvertOptions(column_types=LONG_TYPES)
    return Benchmark(
        lambda: wm.read_curves(path).values,
        {"pyarrow + scatter": lambda: scatter_readings(csv.read_csv(path, None, None, options))},
        references={"parsing alone": lambda: parse_pieces(path)},
    )


@register_case(order="meter", target=1.5)
@register_case(order="time", target=1.5)
def benchmark_long_parquet(order):
    path = write_long_export(600, order, "parquet")

    def read_with_pyarrow():
        return scatter_readings(parquet.read_table(path, read_dictionary=["meter"]))

    return Benchmark(lambda: wm.read_curves(path).values, {"pyarrow + scatter": read_with_pyarrow})


@register_case(suffix="csv", target=1, quick=True)
@register_case(suffix="parquet", target=0.77)
def benchmark_wide_table(suffix):
    path = write_wide_export(400_000, 48, suffix)

    def read_with_polars(polars):
        return getattr(polars, f"read_{suffix}")(path).drop("id").to_numpy()

    peers = {"polars": bind_modules(["polars"], read_with_polars)}
    return Benchmark(lambda: wm.read_curves(path).values, peers)


@register_case(columns=10_000, target=1)
@register_case(columns=25_000, target=1)
def benchmark_wide_text(columns):
    path = write_wide_export(8_000_000 // columns, columns, "csv")
    return Benchmark(
        lambda: count_curves(path), {"0.1.0": create_baseline_peer(count_curves, path)}
    )


@register_case(files=10_000, points=336, suffix="csv")
@register_case(files=500, points=POINTS_PER_YEAR, suffix="csv")
@register_case(files=2_000, points=336, suffix="parquet")
def benchmark_file_per_meter(files, points, suffix):
    directory, values = create_temporary_directory(), simulate_readings(files, points)
    times = np.datetime64("2013-01-01", "s") + np.arange(values.shape[1]) * STEP
    for meter, readings in enumerate(values):
        table = pa.table({"time": times, "kwh": readings})
        write_table(table, directory / f"MAC{meter:06}.{suffix}")

    def read_with_polars(polars):
        schema = {"time": polars.Datetime("ms"), "kwh": polars.Float64}
        scan = getattr(polars, f"scan_{suffix}")
        frame = scan(directory / f"*.{suffix}", schema=schema, include_file_paths="meter").collect()
        rows, times = frame["meter"].rle_id().to_numpy(), frame["time"].to_numpy()
        curves = np.full((files, points), np.nan)
        curves[rows, (times - times.min()) // STEP] = frame["kwh"].to_numpy()
        return curves

    def read_with_pyarrow():
        options = (
            csv.ReadOptions(use_threads=False),
            None,
            csv.ConvertOptions(column_types=LONG_TYPES),
        )
        curves = np.full((files, points), np.nan)

        def read_file(row, path):
            if suffix == "csv":
                table = csv.read_csv(path, *options)
            else:
                table = parquet.ParquetFile(path).read(use_threads=False)
            curves[row, (table["time"].to_numpy() - times[0]) // STEP] = table["kwh"].to_numpy()

        with ThreadPoolExecutor(os.process_cpu_count()) as pool:
            list(pool.map(read_file, range(files), sorted(directory.iterdir())))
        return curves

    peers = {
        "polars + scatter": bind_modules(["polars"], read_with_polars),
        "pyarrow + scatter": read_with_pyarrow,
    }
    return Benchmark(lambda: wm.read_curves(directory).values, peers)


@register_case(suffix="csv", target=3)
@register_case(suffix="parquet", target=3)
def benchmark_long_command(suffix):
    path = write_long_export(600, "meter", suffix)

    def create_script_call():
        for name in ("faiss", "kmedoids"):
            import_peer(name)
        return create_python_call("-c", CLUSTERING_SCRIPT, path, path.with_name("labels.txt"))

    arguments = "cluster", path, "-k", 8, "-o", path.with_name("result")
    peers = {"script": DeferredCall(create_script_call)}
    return Benchmark(create_python_call("-m", "wavemedoids", *arguments), peers)


@register_case(meters=462)
@register_case(meters=4_621)
def benchmark_issda_export(meters):
    """Read six files of 25,000 half-hours per meter. Expect a peak under 1.5 times the array."""
    days, slots = np.divmod(np.arange(25_000), 48)
    lines = np.array(
        [f"0000 {day + 195}{slot + 1:02} 0.000\n" for day, slot in zip(days, slots, strict=True)],
        "S",
    )
    fields = lines.view([("meter", "S4"), ("time", "S7"), ("kwh", "S5"), ("end", "S1")])
    kwh_texts = np.array([f"{watt_hours / 1000:.3f}" for watt_hours in range(10_000)], "S")
    loads = kwh_texts[(simulate_readings(50, 25_000) * 1000).astype(int).clip(0, 9_999)]

    directory = create_temporary_directory()
    for file_number, meter_indices in enumerate(np.array_split(np.arange(meters), 6), 1):
        with (directory / f"File{file_number}.txt").open("wb") as file:
            for meter in meter_indices:
                fields["meter"], fields["kwh"] = str(1000 + meter), loads[meter % len(loads)]
                file.write(lines)
    return Benchmark(
        lambda: wm.read_curves(directory).values,
        quality=lambda values: values.nbytes / 2**20,
        quality_name="array MB",
    )
