"""Convert the MyST markup of a chapter to the Markdown that JupyterLab renders.

Markup with no conversion raises ValueError, so that none can reach a reader unnoticed.
"""

import re
from dataclasses import dataclass, field

from tooling import citations

LABEL = re.compile(r"^\((?P<label>[\w-]+)\)=\n?", re.MULTILINE)
DIRECTIVE = re.compile(
    r"^(?P<fence>:{3,}|`{3,})\{(?P<name>[\w:-]+)\} *(?P<title>[^\n]*)\n"
    r"(?::[\w-]+:[^\n]*\n)*"  # options
    r"(?P<body>.*?)^(?P=fence)$",
    re.MULTILINE | re.DOTALL,
)
ROLE = re.compile(r"\{(?P<name>[a-z:]+)\}`(?P<content>[^`]+)`")
TITLED_TARGET = re.compile(r"(?P<title>.+?)\s*<(?P<target>[^<>]+)>", re.DOTALL)
LINK = re.compile(r"\[(?P<text>(?:[^\[\]]|\[[^\[\]]*\])+)\]\((?P<url>[^()\s]+)\)")
DISPLAY_MATH = re.compile(r"\$\$.*?\$\$", re.DOTALL)
UNTITLED_ADMONITIONS = {"note", "tip", "important", "warning"}
PYTHON_ROLES = {"func", "class", "meth", "attr", "mod", "exc", "data", "obj"}


def format_block_quote(title: str, body: str) -> str:
    # JupyterLab extracts mathematics first, so a ">" between two $$ would be typeset.
    body = DISPLAY_MATH.sub(lambda match: " ".join(match[0].split()), body)
    lines = [f"**{title}**", "", *body.splitlines()]
    return "\n".join(f"> {line}".rstrip() for line in lines)


@dataclass
class MarkdownConverter:
    """Converts the cells of one chapter, and records which sources they cite."""

    file_name: str
    glued_values: dict[str, str]
    label_urls: dict[str, str]
    cited_keys: set[str] = field(default_factory=set)

    def convert_text(self, text: str) -> str:
        text = LABEL.sub("", text)
        text = LINK.sub(lambda match: self.format_link(match["text"], match["url"]), text)
        text = ROLE.sub(self.convert_role, text)
        return DIRECTIVE.sub(self.convert_directive, text)

    def format_link(self, text: str, url: str) -> str:
        """Keep links to the web and to chapters. The book's other pages are not in the download."""
        if url.startswith(("https://", "http://")):
            return f"[{text}]({url})"
        path, _, label = url.partition("#")
        if label in self.label_urls:
            url = self.label_urls[label]
        elif path.endswith(".ipynb"):
            url = path.rpartition("/")[2]
        elif label or path.endswith(".md"):
            return text
        if url.startswith(f"{self.file_name}#"):
            url = url.removeprefix(self.file_name)
        return f"[{text}]({url})"

    def convert_role(self, match: re.Match[str]) -> str:
        name, content = match.group("name", "content")
        titled_target = TITLED_TARGET.fullmatch(content)
        if name == "glue:text":
            return self.glued_values[content]
        if name in ("cite:t", "cite:p"):
            keys = [key.strip() for key in content.split(",")]
            self.cited_keys.update(keys)
            sources = [(citations.format_authors(key), citations.get_year(key)) for key in keys]
            if name == "cite:t":
                return ", ".join(f"{authors} ({year})" for authors, year in sources)
            return "(" + "; ".join(f"{authors}, {year}" for authors, year in sources) + ")"
        if name in ("ref", "prf:ref") and titled_target:
            return self.format_link(titled_target["title"], f"#{titled_target['target']}")
        if name.removeprefix("py:") in PYTHON_ROLES:
            if titled_target:
                content = titled_target["title"]
            elif content.startswith("~"):
                content = content.rpartition(".")[2]
            return f"`{content}`"
        raise ValueError(f"{self.file_name}: the role {match[0]} has no plain Markdown form")

    def convert_directive(self, match: re.Match[str]) -> str:
        name, title = match.group("name", "title")
        body = DIRECTIVE.sub(self.convert_directive, match["body"]).strip()
        if name == "dropdown":
            return f"<details><summary><b>{title}</b></summary>\n\n{body}\n\n</details>"
        if name.startswith("prf:"):
            kind = name.removeprefix("prf:").capitalize()
            return format_block_quote(f"{kind} {title}".strip(), body)
        if name == "admonition":
            return format_block_quote(title, body)
        if name in UNTITLED_ADMONITIONS:  # text on the first line belongs to the body
            return format_block_quote(name.capitalize(), f"{title}\n{body}".strip())
        raise ValueError(f"{self.file_name}: the directive {{{name}}} has no plain Markdown form")
