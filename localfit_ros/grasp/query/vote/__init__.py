"""The hold probability, stage by stage. `probability.py` joins the stages."""
