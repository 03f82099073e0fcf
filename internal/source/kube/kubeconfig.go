package kube

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/edgesync/edgesync/internal/source/keypair"
	"github.com/edgesync/edgesync/internal/text/textfile"
)

const (
	maxKubeconfig = 16 << 20
	maxToken      = 64 << 10
)

func loadConfig(kubeconfig string) (*rest.Config, error) {
	if kubeconfig == "" {
		config, err := rest.InClusterConfig()
		if errors.Is(err, rest.ErrNotInCluster) {
			return nil, errors.New("find the cluster: this is not a pod; give --kubeconfig or --manifests")
		}
		if err != nil {
			return nil, fmt.Errorf("read the pod's service account: %w", err)
		}
		return config, nil
	}
	file, err := readKubeconfig(kubeconfig)
	if err != nil {
		return nil, fmt.Errorf("read kubeconfig %s: %w", kubeconfig, err)
	}
	rules := &clientcmd.ClientConfigLoadingRules{ExplicitPath: kubeconfig}
	config, err := clientcmd.NewNonInteractiveClientConfig(*file, "", &clientcmd.ConfigOverrides{}, rules).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, fmt.Errorf("read kubeconfig %s: it selects no cluster; set its current-context, and keep it to one YAML document", kubeconfig)
	}
	if err != nil {
		return nil, fmt.Errorf("read kubeconfig %s: %w", kubeconfig, err)
	}
	return config, nil
}

// tokenInFile keeps client-go from reading a token file itself, which it would do
// without a limit. [readFiles] replaces it.
const tokenInFile = "(in its file)"

func readKubeconfig(path string) (*clientcmdapi.Config, error) {
	text, err := textfile.ReadFile(path, maxKubeconfig)
	if err != nil {
		return nil, err
	}
	file, err := clientcmd.Load(text)
	if err != nil {
		// client-go's error can quote every user's token and key.
		return nil, errors.New(`it is not a valid kubeconfig; "kubectl config view --kubeconfig FILE" says why`)
	}
	for _, cluster := range file.Clusters {
		cluster.LocationOfOrigin = path
	}
	for _, user := range file.AuthInfos {
		user.LocationOfOrigin = path
		if user.TokenFile != "" {
			user.Token = tokenInFile
		}
	}
	return file, clientcmd.ResolveLocalPaths(file)
}

// readFiles puts the certificates, key and token that config names into it,
// since client-go knows no byte-order marks. It calls uses with each path first.
func readFiles(config *rest.Config, uses func(path string)) error {
	read := func(name string, path *string, data *[]byte) (err error) {
		uses(*path)
		switch {
		case len(*data) > 0:
			*data, err = keypair.Clean(name, *data)
		case *path != "":
			*data, err = keypair.ReadFile(*path)
		}
		*path = ""
		return err
	}
	if err := cmp.Or(
		read("certificate-authority-data", &config.CAFile, &config.CAData),
		read("client-certificate-data", &config.CertFile, &config.CertData),
		read("client-key-data", &config.KeyFile, &config.KeyData),
	); err != nil || config.BearerTokenFile == "" {
		return err
	}
	path := config.BearerTokenFile
	uses(path)
	text, err := textfile.ReadFile(path, maxToken)
	if err != nil {
		return err
	}
	words := strings.Fields(string(text))
	if len(words) != 1 {
		return fmt.Errorf("the token file %s must hold the token and nothing else", path)
	}
	config.BearerToken, config.BearerTokenFile = words[0], ""
	return nil
}
