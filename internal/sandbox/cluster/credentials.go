package cluster

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

const (
	caFile         = "ca.crt"
	serverCertFile = "kube-apiserver.crt"
	serverKeyFile  = "kube-apiserver.key"
)

// UserKubeconfig writes a kubeconfig for a user and returns its path. The user
// may do only what RBAC grants to that name or those groups, which at first is
// discovery alone. The name "system:serviceaccount:NAMESPACE:NAME" gets the
// rights that are bound to that ServiceAccount.
func (c *Cluster) UserKubeconfig(user string, groups ...string) (string, error) {
	path := c.path("kubeconfig-" + rand.Text())
	if err := c.writeKubeconfig(path, user, groups); err != nil {
		return "", err
	}
	return path, nil
}

func (c *Cluster) writeServerCredentials() (err error) {
	if c.ca, err = newAuthority(); err != nil {
		return err
	}
	pair, err := c.ca.issueServer()
	if err != nil {
		return err
	}
	return errors.Join(
		os.WriteFile(c.path(caFile), c.ca.certPEM, 0o600),
		os.WriteFile(c.path(serverCertFile), pair.cert, 0o600),
		os.WriteFile(c.path(serverKeyFile), pair.key, 0o600),
	)
}

func (c *Cluster) writeKubeconfig(path, user string, groups []string) error {
	pair, err := c.ca.issueClient(user, groups)
	if err != nil {
		return err
	}
	const name = "sandbox"
	config := clientcmdapi.NewConfig()
	config.Clusters[name] = &clientcmdapi.Cluster{Server: c.apiServerURL(), CertificateAuthorityData: c.ca.certPEM}
	config.AuthInfos[user] = &clientcmdapi.AuthInfo{ClientCertificateData: pair.cert, ClientKeyData: pair.key}
	config.Contexts[name] = &clientcmdapi.Context{Cluster: name, AuthInfo: user}
	config.CurrentContext = name
	if err := clientcmd.WriteToFile(*config, path); err != nil {
		return fmt.Errorf("write kubeconfig for %q: %w", user, err)
	}
	return nil
}

// connect writes the administrator's kubeconfig and builds the clients from it.
func (c *Cluster) connect() (err error) {
	if err := c.writeKubeconfig(c.Kubeconfig(), "admin", []string{"system:masters"}); err != nil {
		return err
	}
	if c.config, err = clientcmd.BuildConfigFromFlags("", c.Kubeconfig()); err != nil {
		return fmt.Errorf("load kubeconfig: %w", err)
	}
	c.config.QPS = -1
	c.config.WarningHandler = rest.NoWarnings{}
	// The server records this as the field manager of our writes.
	c.config.UserAgent = "sandbox"
	if c.client, err = NewClient(c.config); err != nil {
		return fmt.Errorf("build client: %w", err)
	}
	if c.dynamic, err = dynamic.NewForConfig(c.config); err != nil {
		return fmt.Errorf("build dynamic client: %w", err)
	}
	return nil
}
