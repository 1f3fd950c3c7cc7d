"""Write bigWig from arrays, as laid out by Kent and others (Bioinformatics 26:2204, 2010).

The libraries take one Python object per interval or compress slowly, and a coverage track has
tens of millions of intervals: this is about seven times faster than pybigtools.
"""

import struct
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from typing import BinaryIO

import deflate
import numpy as np

from peakdriver.io.contigs import Contigs, contig_of, position_of
from peakdriver.io.text import PathLike, write_atomically

# The signatures of the file, its B+ tree and its R tree, and the bedGraph section type.
_MAGIC = 0x888FFC26
_CONTIG_TREE_MAGIC = 0x78CA8C91
_INDEX_MAGIC = 0x2468ACE0
_BEDGRAPH = 1
# Larger blocks compress faster, and make a browser read more for each query.
_ITEMS_PER_BLOCK = 4096
# The tree fan-out of UCSC's tools.
_CHILD_COUNT = 256
_ZOOM_WIDTHS = [4096 << 2 * level for level in range(7)]
_ITEM = np.dtype([("start", "<u4"), ("end", "<u4"), ("value", "<f4")])
_SUMMARY = np.dtype(
    [(name, "<u4") for name in ("contig", "start", "end", "bases")]
    + [(name, "<f4") for name in ("min", "max", "sum", "squares")]
)
_BOUNDS = [(name, "<u4") for name in ("contig", "start", "last_contig", "end")]
_BLOCK = np.dtype([*_BOUNDS, ("offset", "<u8"), ("size", "<u8")])
Block = tuple[int, int, int, bytes]


def _summarise_records(records: np.ndarray | dict[str, np.ndarray], bases: int) -> np.ndarray:
    """Join the records that start in the same bin of width `bases`."""
    contig, bin_index = records["contig"], records["start"] // bases
    start_index = np.flatnonzero(
        np.append(True, (contig[1:] != contig[:-1]) | (bin_index[1:] != bin_index[:-1]))
    )
    joined = np.empty(len(start_index), _SUMMARY)
    joined["contig"], joined["start"] = contig[start_index], records["start"][start_index]
    joined["end"] = records["end"][np.append(start_index[1:], len(contig)) - 1]
    for name in ("bases", "min", "max", "sum", "squares"):
        join = {"min": np.minimum, "max": np.maximum}.get(name, np.add)
        joined[name] = join.reduceat(records[name], start_index)
    return joined


def _compress_blocks(contig: np.ndarray, records: np.ndarray) -> list[Block]:
    """Records as blocks that each lie on one contig. Only full-resolution blocks have a header."""
    edges = np.union1d(
        np.flatnonzero(np.diff(contig)) + 1, np.arange(0, len(records), _ITEMS_PER_BLOCK)
    )
    blocks = []
    for start_index, end in pairwise([*edges.tolist(), len(records)]):
        block = records[start_index:end]
        span = int(contig[start_index]), int(block["start"][0]), int(block["end"][-1])
        header = struct.pack("<5IBxH", *span, 0, 0, _BEDGRAPH, len(block))
        if records.dtype != _ITEM:
            header = b""
        blocks.append((*span, bytes(deflate.zlib_compress(header + block.tobytes(), 1))))
    return blocks


def _encode_chunk(
    intervals: tuple[np.ndarray, np.ndarray, np.ndarray],
) -> tuple[list[Block], np.ndarray]:
    starts, ends, values = intervals
    contig, items, bases = contig_of(starts), np.empty(len(starts), _ITEM), ends - starts
    items["start"], items["value"] = position_of(starts), values
    items["end"] = items["start"] + bases
    records = {"contig": contig, "start": items["start"], "end": items["end"], "bases": bases}
    records |= {"min": values, "max": values, "sum": bases * values, "squares": bases * values**2}
    return _compress_blocks(contig, items), _summarise_records(records, _ZOOM_WIDTHS[0])


def _write_tree(
    handle: BinaryIO, leaves: np.ndarray, child_count: int, join: Callable[[np.ndarray], np.ndarray]
) -> None:
    """Write a tree root first. `join` turns a level's items into their parents."""
    levels = [leaves]
    while len(levels[0]) > child_count:
        levels.insert(0, join(levels[0]))
    for depth, items in enumerate(levels):
        node_size = 4 + child_count * items.itemsize
        node_count = max(1, -(-len(items) // child_count))
        if depth + 1 < len(levels):
            child_size = 4 + child_count * levels[depth + 1].itemsize
            items["offset"] = (
                handle.tell() + node_count * node_size + np.arange(len(items)) * child_size
            )
        for start_index in range(0, node_count * child_count, child_count):
            part = items[start_index : start_index + child_count]
            node = struct.pack("<?xH", items is leaves, len(part)) + part.tobytes()
            handle.write(node.ljust(node_size, b"\0"))


def _write_contigs(handle: BinaryIO, names: list[str], lengths: np.ndarray) -> None:
    keys, child_count = np.array([name.encode() for name in names]), min(_CHILD_COUNT, len(names))
    leaves = np.empty(len(keys), [("key", keys.dtype), ("id", "<u4"), ("length", "<u4")])
    leaves["key"], leaves["id"], leaves["length"] = keys, np.arange(len(keys)), lengths

    def join(items: np.ndarray) -> np.ndarray:
        parents = np.empty(len(items[::child_count]), [("key", keys.dtype), ("offset", "<u8")])
        parents["key"] = items["key"][::child_count]
        return parents

    handle.write(
        struct.pack("<4IQ8x", _CONTIG_TREE_MAGIC, child_count, keys.itemsize, 8, len(keys))
    )
    _write_tree(handle, leaves[np.argsort(keys)], child_count, join)


def _write_blocks(handle: BinaryIO, blocks: Iterable[Block]) -> tuple[int, int]:
    """Write blocks and then their index. Returns the index's offset and the number of blocks."""
    entries = []
    for contig, start, end, data in blocks:
        entries.append((contig, start, contig, end, handle.tell(), len(data)))
        handle.write(data)
    leaves, offset = np.array(entries, _BLOCK), handle.tell()

    def join(items: np.ndarray) -> np.ndarray:
        start_index = np.arange(0, len(items), _CHILD_COUNT)
        end_index = np.append(start_index[1:], len(items)) - 1
        parents = np.empty(len(start_index), [*_BOUNDS, ("offset", "<u8")])
        for (name, _), rows in zip(
            _BOUNDS, [start_index, start_index, end_index, end_index], strict=True
        ):
            parents[name] = items[name][rows]
        return parents

    bounds = *entries[0][:2], *entries[-1][2:4]
    handle.write(
        struct.pack("<2IQ4IQI4x", _INDEX_MAGIC, _CHILD_COUNT, len(leaves), *bounds, offset, 1)
    )
    _write_tree(handle, leaves, _CHILD_COUNT, join)
    return offset, len(leaves)


def write_bigwig(
    chunks: Iterable[tuple[np.ndarray, np.ndarray, np.ndarray]], contigs: Contigs, path: PathLike
) -> None:
    """Write a bigWig file.

    Args:
        chunks: Non-empty arrays of start loci, end loci and values, sorted and not overlapping.
        contigs: The genome. A contig of unknown length ends with its last interval.
        path: The output file.
    """
    summaries = []

    def iterate_blocks() -> Iterator[Block]:
        for encoded, summary in map(_encode_chunk, chunks):
            summaries.append(summary)
            yield from encoded

    with write_atomically(path) as partial, partial.open("wb") as handle:
        summary_offset = 64 + 24 * len(_ZOOM_WIDTHS)
        data_offset = handle.write(bytes(summary_offset + 40))
        handle.write(bytes(8))
        index_offset, block_count = _write_blocks(handle, iterate_blocks())
        records, zooms = np.concatenate(summaries), b""
        totals = [records["bases"].sum(dtype=np.uint64), records["min"].min(), records["max"].max()]
        totals += [records[name].sum(dtype=float) for name in ("sum", "squares")]
        for bases in _ZOOM_WIDTHS:
            records, offset = _summarise_records(records, bases), handle.tell()
            handle.write(struct.pack("<I", len(records)))
            zoom_index, _ = _write_blocks(handle, _compress_blocks(records["contig"], records))
            zooms += struct.pack("<I4x2Q", bases, offset, zoom_index)
        lengths, tree_offset = np.maximum(contigs.lengths, 1), handle.tell()
        np.maximum.at(lengths, records["contig"], records["end"])
        _write_contigs(handle, contigs.names, lengths)
        handle.write(struct.pack("<I", _MAGIC))
        handle.seek(0)
        offsets = tree_offset, data_offset, index_offset
        buffer_size = _ITEMS_PER_BLOCK * _SUMMARY.itemsize
        handle.write(
            struct.pack(
                "<I2H3Q12xQI8x", _MAGIC, 4, len(_ZOOM_WIDTHS), *offsets, summary_offset, buffer_size
            )
        )
        handle.write(zooms + struct.pack("<Q4dQ", *totals, block_count))
