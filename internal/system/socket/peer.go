package socket

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/user"
	"strconv"
	"strings"
)

type connKey struct{}

// Peer names the user at the other end of a request's connection, by the
// kernel's word. ctx is that of a request to [Serve].
func Peer(ctx context.Context) (string, error) {
	conn, ok := ctx.Value(connKey{}).(*net.UnixConn)
	if !ok {
		return "", errors.New("the request did not come through a socket")
	}
	raw, err := conn.SyscallConn()
	if err != nil {
		return "", err
	}
	var uid, pid int
	var failure error
	err = raw.Control(func(fd uintptr) { uid, pid, failure = peerCredentials(int(fd)) })
	if err = cmp.Or(err, failure); err != nil {
		return "", fmt.Errorf("read the socket's peer credentials: %w", err)
	}
	return userAtHost(uid, loginUID(pid)), nil
}

// Self is what [Peer] says of this process.
func Self() string { return userAtHost(os.Geteuid(), loginUID(os.Getpid())) }

const noLogin = -1

// loginUID returns who logged in to a process's session, which sudo and su do
// not change. Only Linux tells.
func loginUID(pid int) int {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/loginuid", pid))
	if err != nil {
		return noLogin
	}
	// With no login it is 2^32-1, which is out of range.
	uid, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 32)
	if err != nil {
		return noLogin
	}
	return int(uid)
}

func userAtHost(uid, login int) string {
	host, _ := os.Hostname()
	host = cmp.Or(host, "unknown")
	if login == noLogin || login == uid {
		return userName(uid) + "@" + host
	}
	return fmt.Sprintf("%s@%s (as %s)", userName(login), host, userName(uid))
}

func userName(uid int) string {
	u, err := user.LookupId(strconv.Itoa(uid))
	if err != nil {
		return "uid " + strconv.Itoa(uid)
	}
	return u.Username
}
