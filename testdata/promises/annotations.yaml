# Every documented annotation, key and keyword. All of it has to stay valid.
apiVersion: v1
kind: List
items:
  - &service
    apiVersion: v1
    kind: Service
    metadata: {name: web}
    spec: {type: NodePort, ports: [{port: 80, nodePort: 30001}]}
  - <<: *service
    metadata: {name: next}
    spec: {type: NodePort, ports: [{port: 80, nodePort: 30002}]}
  - &ingress
    apiVersion: networking.k8s.io/v1
    kind: Ingress
    metadata:
      name: traffic
      annotations:
        edgesync.dcos.io/pool: traffic
        edgesync.dcos.io/paths: prefix
        edgesync.dcos.io/backend-protocol: https
        edgesync.dcos.io/reclaim-policy: retain
        edgesync.dcos.io/split: "web: {web: 80, next: 20}"
        edgesync.dcos.io/allow-source-ranges: 10.0.0.0/8
        edgesync.dcos.io/balance: roundrobin
        edgesync.dcos.io/sticky-cookie: route
        edgesync.dcos.io/timeouts: "{connect: 5s, queue: 5s, server: 2m, tunnel: 1h}"
        edgesync.dcos.io/health-check-path: /healthz
        edgesync.dcos.io/proxy-protocol: v1
        edgesync.dcos.io/ignore-annotations: nginx.ingress.kubernetes.io/auth-url
    spec:
      ingressClassName: edgelb
      defaultBackend: {service: {name: web, port: {number: 80}}}
  - <<: *ingress
    metadata:
      name: private
      annotations:
        edgesync.dcos.io/paths: regex
        edgesync.dcos.io/backend-protocol: http
        edgesync.dcos.io/reclaim-policy: delete
        edgesync.dcos.io/balance: leastconn
        edgesync.dcos.io/proxy-protocol: v2
        kubernetes.dcos.io/dklb-paused: "false"
        kubernetes.dcos.io/dklb-config: |
          name: private
          role: "*"
          network: dcos
          cpus: 0.5
          memory: 256
          size: 2
          constraints: a:UNIQUE,b:GROUP_BY:2,c:MAX_PER:1,d:CLUSTER:x,e:IS:x,f:LIKE:x.*,g:UNLIKE:x.*
          strategies: {creation: IfNotPresent}
          frontends: {http: {mode: enabled, port: 8080}, https: {port: 8443}}
  - <<: *ingress
    metadata:
      name: redirect
      annotations:
        edgesync.dcos.io/import: frontend/old, backend/old
        kubernetes.dcos.io/dklb-paused: "true"
        kubernetes.dcos.io/dklb-config: "{name: redirect, strategies: {creation: Once}, frontends: {http: {mode: redirect}}}"
    spec: &secure
      ingressClassName: edgelb
      defaultBackend: {service: {name: web, port: {number: 80}}}
      tls: [{}]
  - <<: *ingress
    metadata:
      name: disabled
      annotations:
        kubernetes.dcos.io/dklb-paused: "yes"
        kubernetes.dcos.io/dklb-config: "{name: disabled, strategies: {creation: Never}, frontends: {http: {mode: disabled}}}"
    spec: *secure
  - <<: *service
    metadata:
      name: cloud
      annotations:
        edgesync.dcos.io/balance: source
        service.beta.kubernetes.io/load-balancer-source-ranges: 10.0.0.0/8
        kubernetes.dcos.io/dklb-config: |
          name: cloud
          frontends: [{servicePort: 80, port: 8080}]
          cloudProviderConfiguration:
            aws:
              elbs:
                - name: front
                  type: NLB
                  internal: false
                  deletionProtection: true
                  subnets: [subnet-1]
                  elasticIPs: [eipalloc-1]
                  arn: arn:aws:elasticloadbalancing:front
                  accessLogS3Location: logs
                  tags: [{key: team, value: shop}]
                  listeners:
                    - {port: 80, linkFrontend: "offline:default:cloud:80", protocol: TCP}
                    - {port: 443, linkFrontend: "offline:default:cloud:80", protocol: TLS, tls: {policy: strict, certificates: [shop]}}
    spec: {type: LoadBalancer, ports: [{port: 80, nodePort: 30003}]}
  - <<: *service
    metadata:
      name: db
      annotations:
        edgesync.dcos.io/per-pod-ports: "sql: 15432"
    spec: {clusterIP: None, selector: {app: db}, ports: [{name: sql, port: 5432}]}
  - apiVersion: apps/v1
    kind: StatefulSet
    metadata:
      name: db
      annotations:
        edgesync.dcos.io/expose: |
          pool: data
          ports: [sql]
          perPodPorts: {sql: 25432}
          sourceRanges: [10.0.0.0/8]
          externalTrafficPolicy: Local
          publishNotReadyAddresses: true
    spec:
      serviceName: db
      selector: {matchLabels: {app: db}}
      template:
        metadata: {labels: {app: db}}
        spec: {containers: [{name: db, image: db, ports: [{name: sql, containerPort: 5432}]}]}
