"""What every part of crasp needs: errors, text, alphabets, outputs, graphs and linear forms.

It uses no other part of crasp.
"""
