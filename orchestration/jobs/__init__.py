"""Sending work to a cluster through the Ray Jobs API, and following it.

On the user's machine, `Jobs` (client.py) packs a parcel (parcel.py) and hands it to Ray's dashboard (dashboard.py).
On the cluster, entry.py does what the parcel's request says. fetching.py brings the results back.
"""
