website:
  sidebar:
    contents:
      - index.ipynb
      - section: Chapters
        contents:
          - "0*.ipynb"
          - 10_all_sides.ipynb
      - section: Guides
        contents:
          - guides/photos.ipynb
          - guides/video.ipynb
          - guides/own_scheme.ipynb
          - guides/morphometrics.ipynb
          - guides/label_files.ipynb
          - guides/review.ipynb
          - guides/choosing.ipynb
          - guides/model_card.ipynb
          - guides/from_dlib.ipynb
          - guides/thesis_map.ipynb
          - guides/contributing.ipynb
          - guides/extending.ipynb
      - section: Benchmarks
        contents: benchmarks/*
      - section: Reference
        contents:
          - reference.ipynb
          - api.ipynb
          - section: Core
            contents: core/*
          - section: Pixels
            contents: pixels/*
          - section: Formats
            contents: formats/*
          - section: Features
            contents: features/*
          - section: Augmentation
            contents: augment/*
          - section: Fitting
            contents: fitting/*
          - section: Boosting
            contents: boosting/*
          - section: Trees
            contents: trees/*
          - section: Networks
            contents: networks/*
          - section: The cascade's stages
            contents: stages/*
          - section: Detection
            contents: detection/*
          - section: Tracking
            contents: tracking/*
          - section: Baselines
            contents: baselines/*
          - section: Pose
            contents: pose/*
          - section: Recognition
            contents: recognition/*
          - section: Labelling
            contents: labelling/*
          - section: Applications
            contents: apps/**
          - section: The book's helpers
            contents: book/*
