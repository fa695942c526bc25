package netbuf

import (
	"io"
	"net"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// rawSocket reads and writes a non-blocking socket without the scheduler's hand-over,
// which costs more than such a call does. It takes one exchange and one tryWrite at a time.
type rawSocket struct {
	conn      syscall.RawConn
	out, into []byte
	toWrite   []byte
	read      int
	errno     syscall.Errno

	// Bound once, so that no call allocates a closure.
	stepFunc, writeFunc func(fd uintptr) bool
}

func newRawSocket(socket net.Conn) *rawSocket {
	tcp, ok := socket.(*net.TCPConn)
	if !ok {
		return nil
	}
	conn, err := tcp.SyscallConn()
	if err != nil {
		return nil
	}
	r := &rawSocket{conn: conn}
	r.stepFunc, r.writeFunc = r.step, r.write
	return r
}

// exchange writes out and then reads. If the socket did not take all of out, it returns the rest and does not read.
func (r *rawSocket) exchange(out, into []byte) (read int, unsent []byte, err error) {
	r.out, r.into, r.read, r.errno = out, into, 0, 0
	err = r.conn.Read(r.stepFunc)
	unsent, r.out, r.into = r.out, nil, nil
	switch {
	case err != nil:
	case r.errno != 0:
		err = r.errno
	case r.read == 0 && len(unsent) == 0:
		err = io.EOF
	}
	return r.read, unsent, err
}

func (r *rawSocket) step(fd uintptr) (done bool) {
	if len(r.out) > 0 {
		if r.out = r.out[send(fd, r.out):]; len(r.out) > 0 {
			return true
		}
	}
	for {
		n, _, errno := unix.RawSyscall6(unix.SYS_RECVFROM, fd, uintptr(unsafe.Pointer(&r.into[0])), uintptr(len(r.into)), 0, 0, 0)
		switch errno {
		case 0:
			r.read = int(n)
			return true
		case unix.EAGAIN:
			return false
		case unix.EINTR:
		default:
			r.errno = errno
			return true
		}
	}
}

// tryWrite writes what the socket takes at once, and returns the rest. An error shows when the rest is written.
func (r *rawSocket) tryWrite(out []byte) []byte {
	r.toWrite = out
	_ = r.conn.Write(r.writeFunc)
	out, r.toWrite = r.toWrite, nil
	return out
}

func (r *rawSocket) write(fd uintptr) bool {
	r.toWrite = r.toWrite[send(fd, r.toWrite):]
	return true
}

func send(fd uintptr, data []byte) int {
	n, _, errno := unix.RawSyscall6(unix.SYS_SENDTO, fd, uintptr(unsafe.Pointer(&data[0])), uintptr(len(data)), unix.MSG_NOSIGNAL, 0, 0)
	if errno != 0 {
		return 0
	}
	return int(n)
}

// HungUp reports, without reading, whether the peer has closed the socket.
func HungUp(socket net.Conn) (gone bool) {
	system, ok := socket.(syscall.Conn) // a Unix socket too
	if !ok {
		return false
	}
	conn, err := system.SyscallConn()
	if err == nil {
		err = conn.Control(func(fd uintptr) {
			// A call through the scheduler would wake its monitor thread, which then polls for some milliseconds.
			watched, noWait := unix.PollFd{Fd: int32(fd), Events: unix.POLLRDHUP}, unix.Timespec{}
			n, _, errno := unix.RawSyscall6(unix.SYS_PPOLL, uintptr(unsafe.Pointer(&watched)), 1, uintptr(unsafe.Pointer(&noWait)), 0, 0, 0)
			gone = errno == 0 && n > 0
		})
	}
	return gone || err != nil
}
