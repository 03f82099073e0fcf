package standin

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"time"
)

const defaultWriteTimeout = 10 * time.Second

// Existence is tested before the write lock is taken, as in Edge-LB. So two
// racing POSTs can both succeed, and a PUT can bring back a deleted pool.

func (s *Server) createPool(c *call) reply {
	sub, err := decode(s.respaced(c.body))
	if err != nil {
		return err.reply()
	}
	name := sub.sent.Name
	s.mu.Lock()
	_, taken := s.pools[name]
	uninstalling := time.Since(s.deleted[name]) < s.opts.UninstallTime
	s.mu.Unlock()
	switch {
	case taken:
		return errorf(http.StatusConflict, "pool %q exists", name).reply()
	case uninstalling:
		return errorf(http.StatusConflict, "pool %q is still being uninstalled", name).reply()
	}
	return s.writePool(c, sub, "")
}

// updatePool ignores the name in the URL, as Edge-LB does.
func (s *Server) updatePool(c *call) reply {
	sub, err := decode(s.respaced(c.body))
	if err != nil {
		return err.reply()
	}
	old, ok := s.snapshot(sub.sent.Name)
	switch {
	case !ok:
		return noSuchPool(sub.sent.Name).reply()
	case old.doc == nil:
		return s.writePool(c, sub, "")
	}
	return s.writePool(c, sub, old.doc.Type)
}

func (sub *submission) crash() *apiError {
	return errorf(0, "%s is null, which crashes Edge-LB's handler", sub.nulls[0])
}

func (s *Server) writePool(c *call, sub *submission, poolType string) reply {
	// Only the count is first looked at after the pool has been stored.
	crashesLate := slices.Equal(sub.nulls, []string{"pool.count"})
	if len(sub.nulls) > 0 && !crashesLate {
		return sub.crash().reply()
	}
	echo := form{unknown: s.options().KeepUnknownFields}.encode(sub.tree)
	if sub.tree != nil {
		sub.tree["type"] = poolType // read-only
	}
	rev, err := s.admit(sub)
	if err != nil {
		return err.reply()
	}
	if refuse := s.currentHooks().refuse; refuse != nil {
		if err := refuse(bytes.Clone(rev.stored)); err != nil {
			return errorf(http.StatusBadRequest, "%v", err).reply()
		}
	}
	err = s.underWriteLock(c, func(callCluster func() *apiError) *apiError {
		err := s.takeEffect(c.write, http.StatusOK, func() *apiError {
			relaunched, err := s.store(rev)
			if err == nil {
				c.write.Stored, c.write.Relaunched = rev.stored, relaunched
			}
			return err
		})
		if err != nil {
			return err
		}
		if crashesLate {
			return sub.crash()
		}
		return callCluster()
	})
	if err != nil {
		return err.reply()
	}
	return jsonReply(http.StatusOK, json.RawMessage(echo))
}

func (s *Server) deletePool(c *call) reply {
	if _, ok := s.snapshot(c.name); !ok {
		return noSuchPool(c.name).reply()
	}
	err := s.underWriteLock(c, func(callCluster func() *apiError) *apiError {
		if err := callCluster(); err != nil {
			return err
		}
		return s.takeEffect(c.write, http.StatusNoContent, func() *apiError {
			s.remove(c.name)
			return nil
		})
	})
	if err != nil {
		return err.reply()
	}
	return reply{status: http.StatusNoContent}
}

// underWriteLock runs a write once it has the lock that all writes share.
// callCluster stands for the calls to Cosmos and Marathon, which take the write
// latency. A client that hangs up does not stop the write.
func (s *Server) underWriteLock(c *call, write func(callCluster func() *apiError) *apiError) *apiError {
	opts := s.options()
	ctx, cancel := context.WithTimeout(s.ctx, cmp.Or(opts.WriteTimeout, defaultWriteTimeout))
	defer cancel()
	timedOut := errorf(http.StatusInternalServerError, "%s of pool %q timed out", c.Method, c.Pool)
	select {
	case s.writeLock <- struct{}{}:
		defer func() { <-s.writeLock }()
	case <-ctx.Done():
		return timedOut
	}
	return write(func() *apiError {
		if opts.WriteLatency > 0 {
			pause(ctx, opts.WriteLatency)
		}
		if ctx.Err() != nil {
			return timedOut
		}
		return nil
	})
}

// takeEffect makes a change and its record visible together, then calls the hook.
func (s *Server) takeEffect(w *Write, status int, change func() *apiError) *apiError {
	s.mu.Lock()
	if err := change(); err != nil {
		s.mu.Unlock()
		return err
	}
	w.Time = time.Now()
	w.Status = status
	w.Applied = true
	s.writes = append(s.writes, w)
	record, hook := *w, s.hooks.stored
	s.mu.Unlock()
	if hook != nil {
		hook(record)
	}
	return nil
}

// pause waits for d, and reports false if ctx ended first.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
