//go:build !linux

package netbuf

import "net"

// rawSocket is Linux's short cut; elsewhere every call goes through package net.
type rawSocket struct{}

func newRawSocket(net.Conn) *rawSocket { return nil }

func (*rawSocket) exchange(out, _ []byte) (int, []byte, error) { return 0, out, nil }
func (*rawSocket) tryWrite(out []byte) []byte                  { return out }

// HungUp is false where a hang-up cannot be seen without reading; it then shows at the next write.
func HungUp(net.Conn) bool { return false }
