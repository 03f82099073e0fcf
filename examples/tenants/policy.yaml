# A tenant policy: edgesync run --policy policy.yaml. See docs/operators/tenants.md.
# The first rule that matches an object's namespace and pool counts.
rules:
  # The platform team runs the shared pool.
  - namespaces: [platform]
    pools: ["*"]
    hosts: ["*"]
    ports: [1-65535]
    create: {roles: [slave_public, "*"], constraints: true}
    resize: {cpus: 4, memory: 4096, size: 5}
    cloud: true
    import: true

  # The shop has its domain and ten ports in the shared pool...
  - namespaces: [shop, shop-*]
    pools: [web]
    hosts: [shop.example.com, "*.shop.example.com"]
    ports: [10000-10009]
    quota: {objects: 50, routes: 500, ports: 5}

  # ...and may create small pools of its own.
  - namespaces: [shop]
    pools: [shop-*]
    generatedPools: true
    hosts: ["*"]
    ports: [1024-65535]
    create: true
    resize: {cpus: 0.5, memory: 512, size: 2}

  # The blog has one host.
  - namespaces: [blog]
    pools: [web]
    hosts: [blog.example.com]
    quota: {objects: 5, routes: 20}
