# pip, uv and Poetry: install from PyPI. Uploads go to another host.
api:
  - GET https://pypi.org
storage:
  - GET https://files.pythonhosted.org
mirror:
  - {methods: GET, paths: /**}
