# Needs --companion-services. Clients connect to port 9092 of pool "broker", and
# reach broker-0, broker-1 and broker-2 on its ports 19092, 19093 and 19094.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  namespace: shop
  name: broker
  annotations:
    edgesync.dcos.io/expose: |
      pool: broker
      ports: [client]
      perPodPorts: {client: 19092}
      sourceRanges: [10.0.0.0/8, 127.0.0.0/8]
      publishNotReadyAddresses: true
spec:
  serviceName: broker
  replicas: 3
  selector:
    matchLabels: {app: broker}
  template:
    metadata:
      labels: {app: broker}
    spec:
      containers:
        - name: broker
          image: busybox:1.36
          # A real broker would advertise the address that this one serves.
          command:
            - sh
            - -c
            - |
              until [ -s "/addresses/$HOSTNAME.9092" ]; do sleep 1; done
              cut -d, -f1 "/addresses/$HOSTNAME.9092" > /tmp/index.html
              exec httpd -f -p 9092 -h /tmp
          ports:
            - {name: client, containerPort: 9092}
            - {name: peer, containerPort: 9093}
          volumeMounts:
            - {name: addresses, mountPath: /addresses}
      volumes:
        - name: addresses
          configMap: {name: broker-external-addresses}
