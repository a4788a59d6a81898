apiVersion: 1

providers:
  - name: repairwatch
    type: file
    folder: repairwatch
    options:
      path: /etc/grafana/boards
