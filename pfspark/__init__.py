"""pfspark"""
