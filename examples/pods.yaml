# Something to answer behind the other examples' Services on a real cluster.
# edgesync does not look at pods, and the demo puts echo servers in their place.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: storefront
spec:
  selector: {matchLabels: {app: storefront}}
  template:
    metadata: {labels: {app: storefront}}
    spec: {containers: [{name: storefront, image: "nginx:stable-alpine"}]}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: api
spec:
  selector: {matchLabels: {app: api}}
  template:
    metadata: {labels: {app: api}}
    spec: {containers: [{name: api, image: "nginx:stable-alpine"}]}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: blog
spec:
  selector: {matchLabels: {app: blog}}
  template:
    metadata: {labels: {app: blog}}
    spec: {containers: [{name: blog, image: "nginx:stable-alpine"}]}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: cache
spec:
  selector: {matchLabels: {app: cache}}
  template:
    metadata: {labels: {app: cache}}
    spec: {containers: [{name: cache, image: "redis:7-alpine"}]}
