"""What counts as an item, and when two are the same."""

from __future__ import annotations

import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pfspark.arrays import (
    as_type,
    frozen,
    is_list,
    is_text,
    offsets_of,
    plain_type,
    strings,
    text_buffers,
    to_arrow,
    to_numpy,
)
from pfspark.errors import InputError, SettingsError
from pfspark.kernel.rows import number_items

# Until it is mined, an item and its parents are one text, with this between them.
LINEAGE = "\x1f"
# Values are held as whole numbers of this part of 1, so that a sum is the same in any order.
VALUE_PARTS = 10**6
_NO_BREAK_SPACES = str.maketrans("\u00a0\u2007\u202f", "   ")
_ASCII_SPACES = " \t\n\r\v\f\x1c\x1d\x1e\x1f"


def clean_text(text: str) -> str:
    return unicodedata.normalize("NFC", text.translate(_NO_BREAK_SPACES).strip())


def clean_texts(texts: pa.Array) -> pa.Array:
    """Apply `clean_text`, and make what is then empty null. Clean strings come back as the same object."""
    texts = as_type(texts, pa.string())
    offsets, data = text_buffers(texts)
    if data.max(initial=0) >= 128:
        coded = texts.dictionary_encode()
        raw = coded.dictionary.to_pylist()
        cleaned = [clean_text(text) or None for text in raw]
        return texts if cleaned == raw else pa.array(cleaned, pa.string()).take(coded.indices)
    starts, ends = offsets[:-1], offsets[1:]
    if (ends > starts).all() and (data[starts] > 32).all() and (data[ends - 1] > 32).all():
        return texts
    texts = pc.ascii_trim(texts, _ASCII_SPACES)
    return pc.if_else(pc.equal(texts, ""), pa.scalar(None, pa.string()), texts)


def item_type_of(column: pa.Field) -> pa.DataType:
    kind = plain_type(column.type)
    kind = kind.value_type if is_list(kind) else kind
    tests = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_date, pa.types.is_boolean)
    if not is_text(kind) and not any(test(kind) for test in tests):
        raise InputError(
            f"{column.name} is {plain_type(column.type)}, but items must be text, numbers or dates, or lists of them. "
            "Check --item-col. Of records, first select the field that names the item."
        )
    return kind


def encode_items(column: pa.Array, kind: pa.DataType) -> tuple[np.ndarray, np.ndarray, pa.Array]:
    """Return each row's offset, the codes, and the vocabulary. What is null, NaN or empty is no item."""
    return encode_valued(column, kind, None)[:3]


def encode_valued(
    column: pa.Array, kind: pa.DataType, values: pa.Array | None
) -> tuple[np.ndarray, np.ndarray, pa.Array, np.ndarray | None]:
    """Like `encode_items`, and last the `VALUE_PARTS` of each code. `values` are doubles in the shape of `column`."""
    parts = None
    if values is not None:
        parts = np.rint(to_numpy(values.flatten() if is_list(values.type) else values) * VALUE_PARTS)
    if is_list(column.type):
        lengths = pc.list_value_length(column)
        offsets = offsets_of(to_numpy(lengths.fill_null(0) if lengths.null_count else lengths))
        column = column.flatten()
    else:
        offsets = np.arange(len(column) + 1)
    coded = column if pa.types.is_dictionary(column.type) else _encoded(as_type(column, kind))
    merged = _cleaned(as_type(coded.dictionary, kind)).dictionary_encode()
    if len(merged.dictionary) == len(coded.dictionary) and not coded.null_count:
        return offsets, to_numpy(coded.indices).astype(np.int32, copy=False), merged.dictionary, parts
    codes = to_numpy(merged.indices.take(coded.indices).fill_null(-1))
    is_item = codes >= 0
    return offsets_of(is_item)[offsets], codes[is_item], merged.dictionary, None if parts is None else parts[is_item]


def _encoded(items: pa.Array) -> pa.DictionaryArray:
    """Whole numbers that lie close together need no hashing."""
    if items.type in (pa.int32(), pa.int64()) and len(items) and not items.null_count:
        numbers = frozen(to_numpy(items))
        low = int(numbers.min())
        if (span := int(numbers.max()) - low + 1) <= 2 * len(numbers):
            codes, distinct = np.empty(len(numbers), np.int32), np.empty(span, numbers.dtype)
            found = number_items(numbers, low, np.zeros(span, np.int32), codes, distinct)
            return pa.DictionaryArray.from_arrays(to_arrow(codes), to_arrow(distinct[:found].copy()), safe=False)
    return items.dictionary_encode()


def _cleaned(values: pa.Array) -> pa.Array:
    if is_text(values.type):
        return clean_texts(values)
    if pa.types.is_floating(values.type):
        # Adding zero folds -0.0 into 0.0.
        return pa.array([x + 0.0 if x is not None and x == x else None for x in values.to_pylist()], values.type)
    return values


def positions_in(known: pa.Array, values: pa.Array) -> np.ndarray:
    """Return each value's index in `known`, which holds no value twice, or -1."""
    merged = pa.concat_arrays([known, as_type(values, known.type)]).dictionary_encode()
    indices = to_numpy(merged.indices)[len(known) :]
    return np.where(indices < len(known), indices, -1).astype(np.int32)


def typed(names: Sequence[Any], kind: pa.DataType) -> pa.Array:
    """Return items that a user named, as the input's type and each once."""
    if not names:
        return pa.nulls(0, kind)
    texts = dict.fromkeys(clean_text(str(name)) for name in names)
    try:
        return strings(texts).cast(kind).unique()
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        raise SettingsError(
            f"The input's items are of type {kind}, and {', '.join(map(repr, texts))} cannot be read as that. "
            "Name items as they are written in the input."
        ) from None
