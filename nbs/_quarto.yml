project:
  type: website

format:
  html:
    theme: cosmo
    css: styles.css
    toc: true
    html-math-method: mathml
    grid:
      sidebar-width: 280px
      body-width: 940px
      margin-width: 220px

website:
  page-navigation: true
  search: true
  sidebar:
    style: docked
    collapse-level: 2

metadata-files: [nbdev.yml, sidebar.yml]
