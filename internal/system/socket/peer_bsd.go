//go:build darwin || freebsd

package socket

import "golang.org/x/sys/unix"

func peerCredentials(fd int) (uid, pid int, err error) {
	peer, err := unix.GetsockoptXucred(fd, unix.SOL_LOCAL, unix.LOCAL_PEERCRED)
	if err != nil {
		return 0, 0, err
	}
	return int(peer.Uid), 0, nil
}
