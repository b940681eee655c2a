"""The papers' running examples. Each letter is an item."""

GROWTH = [list(items) for items in ["ab", "acdi", "cefj", "abfgh", "bcd", "def", "abi", "cde", "abef", "acg"]]
GROWTH_PATTERNS = {"a": 6, "b": 5, "c": 5, "d": 4, "e": 4, "f": 4, "ab": 4, "cd": 3, "ef": 3}
RFPID = [list(items) for items in ["adec", "defac", "aec", "dec", "ecaf", "bf", "dceb", "bcde", "adcb"]]
RFPID_PATTERNS = {
    "a": (5, 4), "c": (8, 2), "d": (6, 3), "e": (7, 2), "ac": (5, 4), "cd": (6, 3), "ce": (7, 2), "de": (5, 3),
    "cde": (5, 3),
}  # fmt: skip
ALGORITHMS = ["auto", "pfp-growth++", "pfp-growth", "rfpid"]
MODELS = ["strict", "stable", "partial", "ratio"]


def measures(rows, *columns):
    return {"".join(row["items"]): tuple(row[name] for name in columns or ("support", "periodicity")) for row in rows}
