package main

import (
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/companion"
	"github.com/edgesync/edgesync/internal/sandbox/helm"
	"github.com/edgesync/edgesync/internal/sandbox/nodes"
	"github.com/edgesync/edgesync/internal/sandbox/tools"
	"github.com/edgesync/edgesync/internal/sandbox/world"
)

const (
	release     = "board"
	chartSecret = "board-tls"
)

var chartSettings = []string{
	"ingress.enabled=true,ingress.className=edgelb",
	"ingress.tls[0].secretName=" + chartSecret,
	"ingress.tls[0].hosts[0]=" + helm.StockHost,
}

// serveChart installs the chart of "helm create" with a certificate.
func (d *demo) serveChart(ctx context.Context) error {
	d.heading("Installing a stock Helm chart, with HTTPS")
	program, err := tools.Find(tools.Helm)
	if err != nil || !d.servesIngressV1() {
		d.say("Left out: this takes Helm and kube-apiserver 1.19 or later (scripts/tools.sh gets them).")
		return nil
	}
	if err := d.createChartSecret(ctx); err != nil {
		return err
	}
	chart, err := helm.Create(ctx, program, d.world.Path("helm"), d.world.Cluster.Kubeconfig())
	if err != nil {
		return err
	}
	if err := chart.Install(ctx, metav1.NamespaceDefault, release, chartSettings...); err != nil {
		return err
	}
	d.say("$ helm create %s", helm.ChartName)
	d.say("$ helm install %s ./%[2]s -f %[2]s/values.yaml \\\n    --set '%s'", release, helm.ChartName, strings.Join(chartSettings, "' \\\n    --set '"))

	pool, err := d.awaitDefaultPool(ctx)
	if err != nil {
		return err
	}
	twin := companion.TwinRef(events.Ref{Kind: events.KindService, Namespace: metav1.NamespaceDefault, Name: helm.ObjectName(release)}, "")
	d.say("\nThe chart names no pool, so it goes to the default one, %s.\nIts Service is ClusterIP, so edgesync adds a twin with a node port.\n ", pool)
	label := world.Label(twin.Namespace, twin.Name, 80)
	return d.check(ctx, scene{
		requests: []request{
			{pool, "http://" + helm.StockHost + "/cards/7", label},
			{pool, "https://" + helm.StockHost + "/cards/7", label},
		},
		has: []string{helm.StockHost},
	})
}

func (d *demo) servesIngressV1() bool {
	if d.world.Cluster == nil {
		return false
	}
	list, err := d.world.Cluster.Client().Discovery().ServerResourcesForGroupVersion("networking.k8s.io/v1")
	return err == nil && slices.ContainsFunc(list.APIResources, func(r metav1.APIResource) bool { return r.Kind == "Ingress" })
}

func (d *demo) createChartSecret(ctx context.Context) error {
	keyPair, err := nodes.SelfSigned(helm.StockHost)
	if err != nil {
		return err
	}
	certificate, key := pem.Decode(keyPair)
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: chartSecret},
		Type:       corev1.SecretTypeTLS,
		Data:       map[string][]byte{corev1.TLSCertKey: pem.EncodeToMemory(certificate), corev1.TLSPrivateKeyKey: key},
	}
	if _, err := d.world.Cluster.Client().CoreV1().Secrets(metav1.NamespaceDefault).Create(ctx, secret, metav1.CreateOptions{}); err != nil {
		return fmt.Errorf("create Secret %s: %w", chartSecret, err)
	}
	d.say("The Secret %s has a self-signed certificate.\n ", chartSecret)
	return nil
}

// awaitDefaultPool returns the pool that no example names.
func (d *demo) awaitDefaultPool(ctx context.Context) (pool string, err error) {
	err = d.await(ctx, func(context.Context) error {
		for _, pool = range d.world.EdgeLB.PoolNames() {
			if pool != webPool && pool != internalPool {
				return nil
			}
		}
		return errors.New("the chart has no pool")
	})
	return pool, err
}
