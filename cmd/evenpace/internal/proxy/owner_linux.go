package proxy

import (
	"encoding/binary"
	"errors"
	"net/netip"

	"golang.org/x/sys/unix"
)

// These are the messages of sock_diag(7), as linux/inet_diag.h lays them out.
// /proc/net/tcp has the same facts, but must be read whole for each caller.
type (
	socketID struct {
		Port, PeerPort       [2]byte
		Address, PeerAddress [16]byte
		Interface            uint32
		Cookie               [2]uint32
	}
	socketQuery struct {
		Header                 unix.NlMsghdr
		Family, Protocol, _, _ uint8
		States                 uint32
		ID                     socketID
	}
	socketReply struct {
		Header               unix.NlMsghdr
		Family, State, _, _  uint8
		ID                   socketID
		_, _, _, User, Inode uint32
	}
)

var errNoSocket = errors.New("no open socket has that address")

// userOf returns the user whose TCP socket is at address and is connected to
// peer. With a peer's port of zero it asks about a listener.
func userOf(address, peer netip.AddrPort) (int, error) {
	const anything = ^uint32(0)
	query := socketQuery{Family: unix.AF_INET6, Protocol: unix.IPPROTO_TCP, States: anything, ID: socketID{Cookie: [2]uint32{anything, anything}}}
	query.Header = unix.NlMsghdr{Len: uint32(binary.Size(query)), Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST}
	if address.Addr().Unmap().Is4() {
		query.Family = unix.AF_INET
	}
	binary.BigEndian.PutUint16(query.ID.Port[:], address.Port())
	binary.BigEndian.PutUint16(query.ID.PeerPort[:], peer.Port())
	copy(query.ID.Address[:], address.Addr().Unmap().AsSlice())
	copy(query.ID.PeerAddress[:], peer.Addr().Unmap().AsSlice())

	reply, err := askKernel(query)
	if err != nil {
		return 0, err
	}
	// A socket that its program has closed has no inode, and counts as root's.
	// With no such connection at all, the kernel answers for a listener on the port.
	if reply.Header.Type != unix.SOCK_DIAG_BY_FAMILY || reply.Inode == 0 || reply.ID.PeerPort != query.ID.PeerPort {
		return 0, errNoSocket
	}
	return int(reply.User), nil
}

func askKernel(query socketQuery) (reply socketReply, err error) {
	kernel, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return reply, err
	}
	defer unix.Close(kernel)
	message, _ := binary.Append(nil, binary.NativeEndian, query)
	if _, err := unix.Write(kernel, message); err != nil {
		return reply, err
	}
	// The kernel has answered by now, and drops the end of an answer that does not fit.
	message = make([]byte, binary.Size(reply))
	if _, _, err := unix.Recvfrom(kernel, message, unix.MSG_DONTWAIT); err != nil {
		return reply, err
	}
	_, err = binary.Decode(message, binary.NativeEndian, &reply)
	return reply, err
}
