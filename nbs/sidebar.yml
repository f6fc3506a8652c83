website:
  sidebar:
    contents:
      - index.ipynb
      - section: Chapters
        contents: "0*.ipynb"
      - section: Guides
        contents: guides/*
      - section: Benchmarks
        contents: benchmarks/*
      - section: Reference
        contents:
          - reference.ipynb
          - api.ipynb
          - section: Core
            contents: core/*
          - section: Formats
            contents: formats/*
          - section: Fitting
            contents: fitting/*
          - section: The cascade's stages
            contents: stages/*
          - section: Baselines
            contents: baselines/*
          - section: Pose
            contents: pose/*
          - section: Applications
            contents: apps/**
