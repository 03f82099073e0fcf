# deploy/dist.sh runs nfpm on this, in a folder where it has laid out usr/.
name: edgesync
arch: ${ARCH}
version: ${PACKAGE_VERSION}
version_schema: none
release: "1"
section: net
priority: optional
maintainer: The edgesync authors
license: Apache-2.0
description: |-
  Keep DC/OS Edge-LB pools in step with Kubernetes
  edgesync turns a cluster's Ingresses and LoadBalancer Services into Edge-LB
  pools, and keeps a log of every step.

# File by file, so that the rpm does not claim the system's folders.
contents:
  - { src: usr/bin/edgesync, dst: /usr/bin/edgesync }
  - { src: usr/lib/systemd/system/edgesync.service, dst: /usr/lib/systemd/system/edgesync.service }
  - { src: usr/share/man/man1/edgesync.1.gz, dst: /usr/share/man/man1/edgesync.1.gz }
  - { src: usr/share/bash-completion/completions/edgesync, dst: /usr/share/bash-completion/completions/edgesync }
  - { src: usr/share/fish/vendor_completions.d/edgesync.fish, dst: /usr/share/fish/vendor_completions.d/edgesync.fish }
  - { src: usr/share/zsh/site-functions/_edgesync, dst: /usr/share/zsh/site-functions/_edgesync, packager: rpm }
  - { src: usr/share/zsh/site-functions/_edgesync, dst: /usr/share/zsh/vendor-completions/_edgesync, packager: deb }
  - { src: usr/share/edgesync, dst: /usr/share/edgesync, type: tree }
  - { src: usr/share/doc/edgesync, dst: /usr/share/doc/edgesync, type: tree }

scripts:
  postinstall: postinstall.sh
  preremove: preremove.sh
  postremove: postremove.sh

# These have useradd.
overrides:
  deb:
    depends: [passwd]
  rpm:
    depends: [shadow-utils]

rpm:
  buildhost: localhost
