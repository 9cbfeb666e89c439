<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<!--
  Hosts of 16 cores on 100 Gbit/s InfiniBand, which carries about 12 GB/s. A small message takes
  about 22 us, of which partree's own work in a call is 20.
  A speed of 1Gf is the processor that made the trace.
  A message crosses two links, so lat is half of its latency.
-->
<platform version="4.1">
  <!-- Turn off SimGrid's corrections for TCP, so that the numbers below mean what they say. -->
  <config>
    <prop id="smpi/bw-factor" value="0:1"/>
    <prop id="smpi/lat-factor" value="0:1"/>
    <prop id="network/TCP-gamma" value="0"/>
    <prop id="network/crosstraffic" value="0"/>
  </config>
  <cluster id="cluster" prefix="node" suffix="" radical="0-1023" speed="1Gf" core="16"
           bw="12GBps" lat="11us" sharing_policy="SPLITDUPLEX"
           loopback_bw="5GBps" loopback_lat="20us"/>
</platform>
