package pebble

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/crypto/acme"

	"github.com/edgesync/edgesync/internal/sandbox/world"
)

// Order is an order for one host, whose HTTP-01 challenge is still open.
type Order struct {
	// Path is where Pebble will ask, and Proof is the body that it has to get.
	Path, Proof string

	client    *acme.Client
	host      string
	order     *acme.Order
	challenge *acme.Challenge
}

// Certificate is the outcome of an order.
type Certificate struct {
	// Chain and Key are PEM.
	Chain, Key string
	Leaf       *x509.Certificate
}

// Order asks for a certificate. Pebble fetches nothing until Validate.
func (s *Server) Order(ctx context.Context, host string) (*Order, error) {
	order, err := s.client.AuthorizeOrder(ctx, acme.DomainIDs(host))
	if err != nil {
		return nil, fmt.Errorf("order a certificate for %s: %w", host, err)
	}
	authorization, err := s.client.GetAuthorization(ctx, order.AuthzURLs[0])
	if err != nil {
		return nil, fmt.Errorf("read the challenges for %s: %w", host, err)
	}
	// Pebble reuses one valid authorization in a hundred, even if told to reuse none.
	if authorization.Status == acme.StatusValid {
		if err := s.client.RevokeAuthorization(ctx, authorization.URI); err != nil {
			return nil, fmt.Errorf("give up the authorization for %s: %w", host, err)
		}
		return s.Order(ctx, host)
	}
	i := slices.IndexFunc(authorization.Challenges, func(c *acme.Challenge) bool { return c.Type == "http-01" })
	if i < 0 || authorization.Status != acme.StatusPending {
		return nil, fmt.Errorf("the order for %s has no open HTTP-01 challenge", host)
	}
	challenge := authorization.Challenges[i]
	proof, err := s.client.HTTP01ChallengeResponse(challenge.Token)
	if err != nil {
		return nil, err
	}
	path := s.client.HTTP01ChallengePath(challenge.Token)
	return &Order{Path: path, Proof: proof, client: s.client, host: host, order: order, challenge: challenge}, nil
}

// Validate has Pebble fetch the proof, and returns its verdict. There is no
// second try.
func (o *Order) Validate(ctx context.Context) error {
	challenge, err := o.client.Accept(ctx, o.challenge)
	if err == nil {
		// The client's own waits poll only once a second.
		err = world.Await(ctx, func() (err error) {
			if challenge, err = o.client.GetChallenge(ctx, o.challenge.URI); err != nil {
				return err
			}
			if challenge.Status != acme.StatusValid && challenge.Status != acme.StatusInvalid {
				return fmt.Errorf("the challenge is %s", challenge.Status)
			}
			return nil
		})
	}
	if err == nil && challenge.Status == acme.StatusInvalid {
		err = challenge.Error
	}
	if err != nil {
		return fmt.Errorf("validate %s: %w", o.host, err)
	}
	return nil
}

// Issue returns the certificate of an order that has been validated.
func (o *Order) Issue(ctx context.Context) (Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return Certificate{}, err
	}
	request, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{DNSNames: []string{o.host}}, key)
	if err != nil {
		return Certificate{}, err
	}
	// This call goes on to poll the Location of the reply, which Pebble leaves
	// out. So its error counts only if the order has not become valid.
	_, _, finalizeErr := o.client.CreateOrderCert(ctx, o.order.FinalizeURL, request, true)
	order, err := o.client.WaitOrder(ctx, o.order.URI)
	if err != nil || order.Status != acme.StatusValid {
		return Certificate{}, fmt.Errorf("finalize the order for %s: %w", o.host, errors.Join(finalizeErr, err))
	}
	chain, err := o.client.FetchCert(ctx, order.CertURL, true)
	if err != nil {
		return Certificate{}, fmt.Errorf("fetch the certificate for %s: %w", o.host, err)
	}
	return encode(chain, key)
}

func encode(chain [][]byte, key *ecdsa.PrivateKey) (Certificate, error) {
	leaf, err := x509.ParseCertificate(chain[0])
	if err != nil {
		return Certificate{}, err
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return Certificate{}, err
	}
	c := Certificate{Leaf: leaf, Key: string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}))}
	for _, der := range chain {
		c.Chain += string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
	}
	return c, nil
}
