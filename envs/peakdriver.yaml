# For --sdm conda. The versions are those of requirements.txt.
channels:
  - conda-forge
dependencies:
  - python =3.12
  - pip
  - pip:
      - beautifulsoup4==4.15.0
      - deflate==0.9.0
      - formulaic==1.2.2
      - jinja2==3.1.6
      - lazy-loader==0.6
      - matplotlib==3.11.2
      - numba==0.68.1
      - numpy==2.4.6
      - pandas==3.1.2
      - psutil==7.2.2
      - pyarrow==27.0.0
      - pybigtools==0.3.0
      - pydantic==2.14.4
      - pyranges==0.1.7
      - pysam==0.24.1
      - python-calamine==0.12.0
      - pyyaml==6.0.5
      - regex==2027.1.6
      - rich==15.0.0
      - scipy==1.17.1
      - snakemake==9.27.2
      - statsmodels==0.15.0
      - xopen==2.1.0
