"""Check that every link and picture within a built site leads somewhere: `python .ci/links.py _docs`."""

import sys
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote, urlsplit


class Page(HTMLParser):
    """The addresses that one page refers to, and the anchors that it offers."""

    def __init__(self, file: Path) -> None:
        super().__init__()
        self.links, self.anchors = set(), {""}
        self.feed(file.read_text(encoding="utf-8"))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.links |= {value for name, value in attrs if name in ("href", "src") and value}
        self.anchors |= {value for name, value in attrs if name == "id"}


site = Path(sys.argv[1]).resolve()
pages = {file: Page(file) for file in site.rglob("*.html")}
broken = []
for file, page in pages.items():
    for link in sorted(page.links):
        address = urlsplit(link)
        if address.scheme or address.netloc:
            continue
        target = (file.parent / unquote(address.path)).resolve() if address.path else file
        exists = target.exists() and target.is_relative_to(site) and target.suffix != ".ipynb"
        if not exists or (target in pages and unquote(address.fragment) not in pages[target].anchors):
            broken.append(f"{file.relative_to(site)}: {link}")
print(*broken, f"{len(pages)} pages, {len(broken)} broken links", sep="\n")
sys.exit(1 if broken or not pages else 0)
