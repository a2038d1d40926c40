site_name: fastgibbs
site_dir: build/manual
use_directory_urls: false # so that it opens from a folder too
strict: true
validation:
  anchors: warn
  omitted_files: warn

theme:
  name: material
  font: false
  features: [navigation.sections, content.code.copy]

markdown_extensions:
  - pymdownx.superfences

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_section_style: list
            docstring_options: { warnings: false }
            filters: ["!^_"]
            heading_level: 3
            inherited_members: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false

nav:
  - index.md
  - gallery.md
  - Topics:
      - topics-command.md
      - languages.md
      - lda.md
      - topic-models.md
      - hdp.md
      - judging-topics.md
      - after-a-fit.md
      - effects.md
  - Extensions of LDA:
      - extensions.md
      - supervised.md
      - authors.md
      - links.md
      - comments.md
      - correlated.md
      - structural.md
      - dynamic.md
      - labeled.md
      - embedded.md
  - Tags, words and links:
      - tag-command.md
      - crf.md
      - hmm.md
      - series.md
      - infinite-hmm.md
      - feature-hmm.md
      - clusters.md
      - segmenter.md
      - morphs.md
      - passages.md
      - alignment.md
      - pipelines.md
      - phrases.md
      - lattices.md
  - Grammars:
      - parse-command.md
      - latent-pcfg.md
      - tree-substitution.md
      - pcfg.md
      - dependency-grammar.md
      - adaptor-grammar.md
  - Meaning:
      - semantic-parser.md
      - pair-matcher.md
      - senses.md
      - sentiment.md
      - coreference.md
      - networks.md
  - Every model:
      - files.md
      - outputs.md
      - results.md
      - training.md
      - large-corpora.md
      - cluster.md
      - moving-in.md
      - from-stm.md
      - from-bertopic.md
      - from-hmmlearn.md
      - from-crfsuite.md
      - own-model.md
  - Reference:
      - api.md
      - interface.md
      - mathematics.md
      - sampler.md
      - model-file.md
      - limits.md
      - benchmarks.md
      - benchmarks-chains.md
      - benchmarks-grammars.md
      - benchmarks-segments.md
      - benchmarks-meaning.md
      - corpora.md
      - architecture.md
      - development.md
