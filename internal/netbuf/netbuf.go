// Package netbuf buffers a connection so that messages are read in place and replies leave in one write.
package netbuf

import (
	"io"
	"net"
	"time"
)

// baseSize is the size of each of a connection's two buffers at rest. These are not charged to the meter.
const baseSize = 4096

// Meter accounts for buffers that grow past their size at rest.
type Meter interface {
	// Reserve charges n bytes that the caller cannot do without. It may wait for room, and then fail.
	Reserve(n int) error
	// Charge charges n bytes at once, room or not.
	Charge(n int)
	Release(n int)
	// ReadAhead is how many bytes a stream may buffer for speed alone.
	ReadAhead() int
}

// Conn is a buffered connection. Reading and writing may not run at the same time, unless the reader is Await,
// or Out is empty when Peek starts and the writer uses Socket directly.
type Conn struct {
	// Out is the output that waits for Flush. Append to it.
	Out []byte

	socket     net.Conn
	raw        *rawSocket // nil under TLS
	in         []byte
	start, end int  // the unread part of in
	streaming  bool // the last read filled the buffer
	meter      Meter
	inCharge   int
	outCharge  int
	waited     *time.Duration
}

// New wraps a socket.
func New(socket net.Conn) *Conn {
	c := &Conn{in: make([]byte, baseSize), Out: make([]byte, 0, baseSize)}
	c.SetSocket(socket)
	return c
}

// Socket returns the connection beneath.
func (c *Conn) Socket() net.Conn { return c.socket }

// SetSocket replaces the connection beneath, as when TLS starts. What is buffered stays.
func (c *Conn) SetSocket(socket net.Conn) {
	if unused, is := socket.(*underlay); is {
		socket = unused.TCPConn
	}
	c.socket, c.raw = socket, newRawSocket(socket)
}

// SetMeter names who pays for the buffers from now on; nil is no one. It invalidates what Peek returned.
func (c *Conn) SetMeter(meter Meter) {
	c.Shrink()
	if c.meter != nil && c.inCharge+c.outCharge > 0 {
		c.meter.Release(c.inCharge + c.outCharge)
	}
	c.meter, c.inCharge, c.outCharge = meter, 0, 0
}

// TimeWaits adds the time that reads take to a total from now on; nil stops that.
func (c *Conn) TimeWaits(total *time.Duration) { c.waited = total }

// origin lets waits be timed by the monotonic clock alone, at half the cost of time.Now.
var origin = time.Now()

func (c *Conn) addWait(since time.Duration) { *c.waited += time.Since(origin) - since }

// Buffered returns the input that has arrived and was not discarded.
func (c *Conn) Buffered() []byte { return c.in[c.start:c.end] }

// Discard consumes n buffered bytes. They stay valid until the next Peek that has to read.
func (c *Conn) Discard(n int) { c.start += n }

// Peek returns the next n bytes without consuming them. If it must wait for them, it flushes first.
// An error from the meter leaves the connection as it was.
func (c *Conn) Peek(n int) ([]byte, error) {
	if c.end-c.start < n {
		if err := c.fill(n, true); err != nil {
			return nil, err
		}
	}
	return c.in[c.start : c.start+n], nil
}

// Await waits for some input, and leaves the output alone. The next Peek meets any failure again.
func (c *Conn) Await() {
	if c.start == c.end {
		_ = c.fill(1, false)
	}
}

// Skip consumes n bytes, however many, without holding them.
func (c *Conn) Skip(n int) error {
	for n > 0 {
		if _, err := c.Peek(1); err != nil {
			return err
		}
		step := min(n, c.end-c.start)
		c.start, n = c.start+step, n-step
	}
	return nil
}

func (c *Conn) fill(n int, flushes bool) error {
	if err := c.makeRoom(n); err != nil {
		return err
	}
	if c.waited != nil {
		began := time.Since(origin)
		defer c.addWait(began)
	}
	for c.end < n {
		read, err := c.read(c.in[c.end:], flushes)
		c.end += read
		if err != nil && c.end < n {
			if err == io.EOF && c.end > 0 {
				return io.ErrUnexpectedEOF
			}
			return err
		}
	}
	c.streaming = c.end == len(c.in)
	return nil
}

func (c *Conn) read(into []byte, flushes bool) (int, error) {
	switch {
	case flushes:
		return c.exchange(into)
	case c.raw == nil:
		return c.socket.Read(into)
	}
	read, _, err := c.raw.exchange(nil, into)
	return read, err
}

// exchange flushes, then reads.
func (c *Conn) exchange(into []byte) (int, error) {
	if c.raw != nil && len(c.Out) <= baseSize {
		read, unsent, err := c.raw.exchange(c.Out, into)
		if len(c.Out) > 0 {
			c.Out = c.Out[:copy(c.Out, unsent)]
		}
		if len(unsent) == 0 || err != nil {
			return read, err
		}
	}
	if err := c.Flush(); err != nil {
		return 0, err
	}
	return c.socket.Read(into)
}

// makeRoom moves the unread input to the front of a buffer that holds n bytes.
// A stream that keeps filling its buffer doubles it, up to the read-ahead.
func (c *Conn) makeRoom(n int) error {
	size := len(c.in)
	if c.streaming {
		size *= 2
	}
	if size > baseSize {
		size = min(size, c.readAhead())
	}
	if size < n && n <= len(c.in) && len(c.in) <= 2*n {
		size = len(c.in) // large rows tend to come in runs
	}
	if size = max(size, n); size == len(c.in) {
		c.start, c.end = 0, copy(c.in, c.in[c.start:c.end])
		return nil
	}
	if c.meter != nil {
		switch more := size - baseSize - c.inCharge; {
		case more < 0:
			c.meter.Release(-more)
		case n <= len(c.in):
			c.meter.Charge(more)
		default:
			if err := c.meter.Reserve(more); err != nil {
				return err
			}
		}
		c.inCharge = size - baseSize
	}
	unread := c.Buffered()
	c.in = make([]byte, size)
	c.start, c.end = 0, copy(c.in, unread)
	return nil
}

func (c *Conn) readAhead() int {
	if c.meter == nil {
		return 16 * baseSize
	}
	return max(baseSize, c.meter.ReadAhead())
}

// Flush writes Out.
func (c *Conn) Flush() error {
	if len(c.Out) == 0 {
		return nil
	}
	if more := cap(c.Out) - baseSize - c.outCharge; more > 0 && c.meter != nil {
		c.meter.Charge(more)
		c.outCharge += more
	}
	unsent := c.Out
	if c.raw != nil && len(unsent) <= baseSize {
		unsent = c.raw.tryWrite(unsent)
	}
	c.Out = c.Out[:0]
	if len(unsent) == 0 {
		return nil
	}
	_, err := c.socket.Write(unsent)
	return err
}

// FlushIfFull flushes once Out holds as much as a stream may buffer. Call it after each row.
func (c *Conn) FlushIfFull() error {
	if len(c.Out) < baseSize || len(c.Out) < min(c.readAhead(), 16*baseSize) {
		return nil
	}
	return c.Flush()
}

// Append adds bytes of any size to the output. Large ones are written from where they lie, not copied.
func (c *Conn) Append(data []byte) error {
	if len(data) <= 16*baseSize {
		c.Out = append(c.Out, data...)
		return nil
	}
	if err := c.Flush(); err != nil {
		return err
	}
	_, err := c.socket.Write(data)
	return err
}

// Shrink returns grown buffers to their size at rest, if what they hold fits. It invalidates what Peek returned.
func (c *Conn) Shrink() {
	released := 0
	if unread := c.Buffered(); len(c.in) > baseSize && len(unread) <= baseSize {
		c.in = make([]byte, baseSize)
		c.start, c.end = 0, copy(c.in, unread)
		released, c.inCharge, c.streaming = c.inCharge, 0, false
	}
	if cap(c.Out) > baseSize && len(c.Out) <= baseSize {
		c.Out = append(make([]byte, 0, baseSize), c.Out...)
		released, c.outCharge = released+c.outCharge, 0
	}
	if released > 0 {
		c.meter.Release(released)
	}
}
