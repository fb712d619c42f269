package process

import (
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"sync"
)

// This range lies below the ports that the kernel gives to outgoing connections.
const (
	firstPort = 20000
	portCount = 12000
	portTries = 200
)

// Ports reserves loopback TCP ports. A port stays reserved while nothing listens
// on it, as a restart or a staged outage needs: the UDP port of the same number
// is held as a lock, which other clusters respect and which dies with us.
type Ports struct {
	mu    sync.Mutex
	locks []*net.UDPConn
}

// Reserve returns a free loopback address.
func (p *Ports) Reserve() (netip.AddrPort, error) {
	var last error
	for range portTries {
		address := netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), uint16(firstPort+rand.IntN(portCount)))
		if last = p.reserve(address); last == nil {
			return address, nil
		}
	}
	return netip.AddrPort{}, fmt.Errorf("no free loopback port in %d tries: %w", portTries, last)
}

func (p *Ports) reserve(address netip.AddrPort) error {
	lock, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(address))
	if err != nil {
		return err
	}
	listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(address))
	if err != nil {
		_ = lock.Close()
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.locks = append(p.locks, lock)
	return listener.Close()
}

// Release gives up every port.
func (p *Ports) Release() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, lock := range p.locks {
		_ = lock.Close()
	}
	p.locks = nil
}
