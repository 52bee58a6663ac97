"""The distance gate: has the arm been near here before?"""
