package edgelbclient_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/edgesync/edgesync/edgelbclient"
)

// Change the pool that was just read, so that the write keeps everything else.
func Example() {
	baseURL, stop := startEdgeLB() // a real one is at https://MASTER/service/edgelb
	defer stop()

	ctx := context.Background()
	client, err := edgelbclient.New(edgelbclient.Config{BaseURL: baseURL})
	if err != nil {
		fmt.Println(err)
		return
	}
	for range 2 {
		pool, err := client.Pool(ctx, "web")
		switch {
		case errors.Is(err, edgelbclient.ErrNotFound):
			fmt.Println("creating web")
			err = client.CreatePool(ctx, &edgelbclient.Pool{Name: "web", Count: new(2)})
		case err == nil:
			fmt.Println("growing web from", *pool.Count)
			*pool.Count++
			err = client.UpdatePool(ctx, pool)
		}
		if err != nil {
			fmt.Println(err)
		}
	}
	// Output:
	// creating web
	// growing web from 2
}

// One login serves both Edge-LB and the secret store. The file is read at each
// login, so its key can be replaced without a restart.
func ExampleNewLogin() {
	dcosURL := os.Getenv("DCOS_URL")
	auth, err := edgelbclient.NewLogin(dcosURL, nil, func() (*edgelbclient.ServiceAccount, error) {
		data, err := os.ReadFile("service-account.json")
		if err != nil {
			return nil, err
		}
		return edgelbclient.ParseServiceAccount(data)
	})
	if err != nil {
		log.Fatal(err)
	}
	client, err := edgelbclient.New(edgelbclient.Config{BaseURL: dcosURL + "/service/edgelb", Auth: auth})
	if err != nil {
		log.Fatal(err)
	}
	secrets, err := edgelbclient.NewSecrets(edgelbclient.Config{BaseURL: dcosURL, Auth: auth})
	if err != nil {
		log.Fatal(err)
	}

	ctx := context.Background()
	if err := client.Ping(ctx); err != nil {
		log.Fatal(err)
	}
	if _, err := secrets.Get(ctx, "dcos-edgelb/pools/web/tls"); errors.Is(err, edgelbclient.ErrNoSecretStore) {
		fmt.Println("this cluster cannot hold certificates")
	}
}
