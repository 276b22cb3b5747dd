"""error_tables.py ZIP_H ZIPINT_H: prints libzip's messages, which its headers hold as comments."""

import re
import sys
from pathlib import Path

KINDS = {
    "L": "ZIP_ET_LIBZIP",
    "N": "ZIP_ET_NONE",
    "S": "ZIP_ET_SYS",
    "Z": "ZIP_ET_ZLIB",
    "E": "ZIP_DETAIL_ET_ENTRY",
    "G": "ZIP_DETAIL_ET_GLOBAL",
}

print('#include "zipint.h"')
for table, header in zip(["_zip_err_str", "_zip_err_details"], sys.argv[1:]):
    text = Path(header).read_text(encoding="utf-8")
    rows = re.findall(r"#define ZIP_ER_\w+ (\d+)\s+/\* (\w) (.*?) *\*/", text)
    if not rows or [int(row[0]) for row in rows] != list(range(len(rows))):
        sys.exit(f"{header} does not number its errors from 0 without a gap")
    print(f"const struct _zip_err_info {table}[] = {{")
    for _, kind, message in rows:
        print(f'    {{{KINDS[kind]}, "{message}"}},')
    print(f"}};\nconst int {table}_count = {len(rows)};")
