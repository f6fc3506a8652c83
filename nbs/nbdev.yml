project:
  output-dir: _docs

website:
  title: "dam_nbdev"
  site-url: "/"
  description: ""
  repo-branch: main
  repo-url: ""

format-links:
  - html
  - format: commonmark
    text: Markdown
