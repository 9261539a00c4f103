format: jb-book
root: book/index
parts:
  - caption: Getting started
    chapters:
      - file: notebooks/01_quick_start
      - file: book/your_data
      - file: book/methods
  - caption: The model
    chapters:
      - file: notebooks/02_fractional_noise
      - file: notebooks/03_assumptions
      - file: notebooks/04_euler_scheme
  - caption: The two estimators
    chapters:
      - file: notebooks/05_main_results
      - file: notebooks/06_oracle_estimator
      - file: notebooks/07_euler_estimator
  - caption: Identifiability
    chapters:
      - file: notebooks/08_lemma_5_1
      - file: notebooks/09_sharp_step
      - file: notebooks/10_three_parameters
      - file: book/explorer
      - file: notebooks/11_your_own_model
      - file: notebooks/23_planning
      - file: notebooks/12_strong_identifiability
  - caption: Experiments and appendices
    chapters:
      - file: notebooks/13_numerical_experiments
      - file: notebooks/14_regularity_in_hurst
      - file: notebooks/15_moment_bounds
  - caption: Beyond the paper
    chapters:
      - file: notebooks/16_efficiency
      - file: notebooks/17_real_data
      - file: notebooks/21_measurement
      - file: notebooks/22_tracks
      - file: notebooks/18_nonlinear_drift
      - file: notebooks/19_several_dimensions
      - file: notebooks/20_cluster
  - caption: Reference
    chapters:
      - file: book/results
      - file: book/errata
      - file: book/notation
      - file: book/api
      - file: book/benchmarks
      - file: book/reproduce
      - file: book/bibliography
