//go:build linux && (amd64 || arm64)

package system

import (
	"fmt"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// zoneLife is how long names are trusted, as in package net. Interfaces can be renamed.
const zoneLife = time.Minute

// zones has the interfaces that were in use since it was last emptied. Package net
// would list them all over netlink, which can wait long for a lock in the kernel.
var zones struct {
	sync.RWMutex
	names   map[uint32]string
	indexes map[string]uint32
	expires time.Duration
}

// ZoneName returns the name of an interface, or its number if it has gone.
func ZoneName(index uint32) string {
	if name, ok := cachedZone(&zones.names, index); ok {
		return name
	}
	request := new(unix.Ifreq)
	request.SetUint32(index)
	if lookUpZone(unix.SIOCGIFNAME, request) != nil {
		return strconv.FormatUint(uint64(index), 10)
	}
	return request.Name()
}

// ZoneIndex implements [selector.Datagrams].
func (*System) ZoneIndex(zone string) (uint32, error) { return ZoneIndex(zone) }

// ZoneIndex returns the interface that an IPv6 zone names, or zero for no zone.
func ZoneIndex(zone string) (uint32, error) {
	if zone == "" {
		return 0, nil
	}
	if index, ok := cachedZone(&zones.indexes, zone); ok {
		return index, nil
	}
	if index, err := strconv.ParseUint(zone, 10, 32); err == nil {
		return uint32(index), nil
	}
	request, err := unix.NewIfreq(zone)
	if err == nil {
		err = lookUpZone(unix.SIOCGIFINDEX, request)
	}
	if err != nil {
		return 0, fmt.Errorf("zone %q: %w", zone, err)
	}
	return request.Uint32(), nil
}

func cachedZone[K comparable, V any](table *map[K]V, key K) (value V, ok bool) {
	zones.RLock()
	defer zones.RUnlock()
	value, ok = (*table)[key]
	return value, ok && Now() < zones.expires
}

// lookUpZone completes a request that has a name or an index, and remembers the pair.
func lookUpZone(ioctl uint, request *unix.Ifreq) error {
	fd, err := unix.Socket(unix.AF_INET6, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(fd) }()
	if err := unix.IoctlIfreq(fd, ioctl, request); err != nil {
		return err
	}
	zones.Lock()
	defer zones.Unlock()
	if now := Now(); now >= zones.expires {
		zones.names, zones.indexes, zones.expires = map[uint32]string{}, map[string]uint32{}, now+zoneLife
	}
	name, index := request.Name(), request.Uint32()
	zones.names[index], zones.indexes[name] = name, index
	return nil
}
