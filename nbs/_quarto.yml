project:
  type: website

format:
  html:
    theme: default
    css: styles.css
    toc: true
    html-math-method: mathml
    grid:
      sidebar-width: 270px
      body-width: 980px
      margin-width: 190px

website:
  page-navigation: true
  search: true
  sidebar:
    style: docked
    collapse-level: 2

metadata-files: [nbdev.yml, sidebar.yml]
