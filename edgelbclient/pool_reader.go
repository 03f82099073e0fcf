package edgelbclient

import (
	"context"
	"net/http"
)

// A PoolReader reads one pool again and again. Every read asks Edge-LB, but a
// reply that is the same as the last, byte for byte, is not decoded again. It is
// not safe for concurrent use.
type PoolReader struct {
	client *Client
	name   string
	// last was decoded from reply.
	last  *Pool
	reply string
}

// PoolReader returns a reader of the pool with that name.
func (c *Client) PoolReader(name string) *PoolReader { return &PoolReader{client: c, name: name} }

// Read is [Client.Pool]. Several reads may return the same Pool, so it must not
// be modified.
func (r *PoolReader) Read(ctx context.Context) (*Pool, error) {
	req := poolRequest(http.MethodGet, "/v2/pools/", r.name, "")
	req.likely = r.reply
	body, err := r.client.remote.fetch(ctx, req)
	if err != nil {
		return nil, err
	}
	if r.last != nil && body == r.reply {
		return r.last, nil
	}
	p, err := ParsePool(body)
	if err == nil {
		err = checkName(p.Name, r.name)
	}
	if err != nil {
		return nil, r.client.remote.failure(req, err)
	}
	r.last = p
	r.reply = body
	return p, nil
}
