# Every documented key of a tenant policy. It admits annotations.yaml.
rules:
  - namespaces: [default]
    pools: ["*"]
    generatedPools: true
    hosts: ["*"]
    certificateNames: ["*"]
    ports: [1-65535]
    create: {roles: [slave_public, "*"], networks: [dcos], constraints: true}
    resize: {cpus: 4, memory: 4096, size: 5}
    cloud: true
    import: true
    quota: {objects: 50, routes: 500, ports: 50}
  - {namespaces: other-*, pools: web, create: yes, cloud: no, import: off, generatedPools: on}
